// Reads the report's data, and wires the filters, buttons and keys.

const data = JSON.parse(byId("data").textContent);
const { columns } = data.heading.table;
const gaps = data.gaps.map(readGap); // the most doubtful fill first, open gaps last
const decisions = new Decisions(data.heading);
const filters = byId("filters").elements;
const list = new VirtualList(
  byId("list"),
  (gap) => lineCells(gap, decisions.of(gap)),
  (gap) => showDetail(gap, decisions.of(gap), columns, write),
);

function readGap([row, column, value, confidence, alternatives, method, source, evidence, reason, low, high]) {
  const place = { row, column, name: columns[column], cells: data.rows[row] };
  return { value, confidence, alternatives, method, source, evidence, reason, low, high, ...place };
}

const isUndecidedFill = (gap) => gap.value && !decisions.of(gap);
const SHOWN = {
  all: () => true,
  undecided: isUndecidedFill,
  decided: (gap) => decisions.of(gap),
  open: (gap) => !gap.value,
};
const ORDERS = {
  sure: (a, b) => !a.value - !b.value || b.confidence - a.confidence,
  row: (a, b) => a.row - b.row || a.column - b.column,
};

function applyFilters() {
  const column = filters.column.value === "" ? undefined : Number(filters.column.value);
  const [least, wanted] = [filters.least.value / 100, filters.find.value.toLowerCase()];
  const shown = gaps.filter(SHOWN[filters.show.value]).filter(
    (gap) =>
      (column === undefined || gap.column === column) &&
      (!least || (gap.value && gap.confidence >= least)) &&
      (!wanted || `${gap.value}\n${gap.evidence}\n${gap.source}`.toLowerCase().includes(wanted)),
  );
  const order = ORDERS[filters.sort.value];
  list.show(order ? shown.sort(order) : shown);
  drawCharts(data.curves[column] ?? data.pooled, columns[column]);
  for (const button of document.querySelectorAll("[data-column]")) {
    button.setAttribute("aria-pressed", button.dataset.column === filters.column.value);
  }
  showProgress();
}

function showProgress() {
  const undecided = list.items.filter(isUndecidedFill).length;
  byId("tally").textContent = decisions.tally();
  byId("accept-all").textContent = `Accept all ${count(undecided)}`;
  byId("accept-all").disabled = !undecided;
}

/** Show the decisions as they now stand, with the keys at `position` in the list. */
function resume(position = list.position) {
  list.select(position);
  list.box.focus({ preventScroll: true });
  showProgress();
}

function decide(verdict) {
  if (!list.current) return;
  decisions.record([[list.current, verdict]]);
  resume(list.position + 1);
}

function write(value) {
  if (value) decide(verdictFor(list.current, value));
}

function acceptAll() {
  decisions.record(list.items.filter(isUndecidedFill).map((gap) => [gap, verdictFor(gap, gap.value)]));
  resume();
}

function undo() {
  const position = list.items.indexOf(decisions.undo());
  resume(position < 0 ? list.position : position);
}

async function loadFile({ target }) {
  const [file] = target.files;
  try {
    decisions.load(await file.text(), gaps);
    byId("alert").hidden = true;
    applyFilters();
  } catch (error) {
    byId("alert").hidden = false;
    byId("alert").textContent = `${file.name} was not loaded: ${error.message}.`;
  }
  target.value = "";
}

const accept = () => write(list.current?.value);
const reject = () => decide(REJECTED);
const move = (lines) => list.select(list.position + lines);
const correct = () => {
  byId("correction").focus();
  byId("correction").select();
};

// Letters work anywhere outside a field. The other keys have their usual jobs outside the list.
const LETTERS = { a: accept, r: reject, c: correct, u: undo, d: () => decisions.download(), j: () => move(1), k: () => move(-1) };
const LIST_KEYS = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  PageDown: () => move(list.pageSize),
  PageUp: () => move(-list.pageSize),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  Enter: correct,
};

function actionFor({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return undefined;
  if (target.matches("input, select")) return key === "Escape" ? resume : undefined;
  if (/^[1-9]$/.test(key)) return () => write(list.current?.alternatives[key - 1]?.[0]);
  return LETTERS[key.toLowerCase()] ?? (target === list.box ? LIST_KEYS[key] : undefined);
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
window.addEventListener("beforeunload", (event) => decisions.unsaved && event.preventDefault());
byId("filters").addEventListener("input", applyFilters);
byId("actions").addEventListener("submit", (event) => {
  event.preventDefault();
  write(byId("correction").value.trim());
});
byId("accept").addEventListener("click", accept);
byId("reject").addEventListener("click", reject);
byId("accept-all").addEventListener("click", acceptAll);
byId("download").addEventListener("click", () => decisions.download());
byId("load").addEventListener("click", () => byId("decisions-file").click());
byId("decisions-file").addEventListener("change", loadFile);
for (const button of document.querySelectorAll("[data-column]")) {
  button.addEventListener("click", () => {
    filters.column.value = filters.column.value === button.dataset.column ? "" : button.dataset.column;
    applyFilters();
    resume();
  });
}

applyFilters();
resume();
