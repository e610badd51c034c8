// What a reviewer can do. Only the value that the page shows is ever recorded.

const FIRST_EVIDENCE = 90; // px under the box that must be in view with it

const decisions = new Decisions();
const filters = byId("filters").elements;
const box = byId("correction");
const list = new VirtualList(byId("list"), (gap) => lineCells(gap, decisions, filters.sort.value === "gain"), showCurrent);
let passing; // the gaps that pass the filters, which a list of groups shows in fewer lines
let downloading; // the timer of a download that a key asked for

function showCurrent() {
  showDetail(list.current, decisions, write);
}

/** Tell what just happened, in the bar at the foot of the window. */
function say(news, warning = "") {
  byId("news").textContent = news;
  byId("alert").textContent = warning;
}

function listGaps() {
  list.show(filters.sort.value === "gain" ? collapsed(passing) : passing);
}

function applyFilters() {
  const column = filters.column.value;
  passing = filtered(filters, decisions);
  listGaps();
  drawCharts(data.curves[column] ?? data.pooled, columns[column]);
  for (const button of document.querySelectorAll("[data-column]")) {
    button.setAttribute("aria-pressed", button.dataset.column === column);
  }
  showProgress();
}

function untouchedFills() {
  return passing.filter((gap) => gap.value && !decisions.of(gap) && !decisions.drafts.has(gap));
}

function showProgress() {
  const untouched = untouchedFills().length;
  byId("tally").textContent = decisions.tally();
  byId("accept-all").textContent = `Accept all ${count(untouched)}`;
  byId("accept-all").disabled = !untouched;
}

/** Show the decisions as they now stand, with the keys at `position` in the list. */
function resume(position = list.position) {
  list.select(position);
  list.box.focus({ preventScroll: true });
  showProgress();
}

/** Scroll to the selected gap and any `parts` of it if they are out of view, and tell whether that helped. */
function reveal(...parts) {
  const isSeen = () =>
    list.showsCurrent && isInWindow(list.currentLine) && isInWindow(byId("offer"), FIRST_EVIDENCE) && parts.every(isUncovered);
  if (!list.current || isSeen()) return false;
  list.scrollToCurrent();
  byId("bench").scrollIntoView({ block: "end" });
  for (const part of parts) part.scrollIntoView({ block: "nearest" });
  return isSeen();
}

function move(lines) {
  list.select(list.position + lines);
  reveal();
}

/** A key's `action`, which waits for a second press if its gap first had to be brought into view. */
function onceSeen(action, ...parts) {
  return () => (reveal(...parts) ? say("Nothing was decided, since it was out of view. Press the key again.") : action());
}

function decide(verdict) {
  const gap = list.current;
  const value = verdict.value && `${verdict.decision === "corrected" ? " to" : " as"} ${quoted(verdict.value)}`;
  const verdicts = spread(gap, verdict, decisions);
  const place = verdicts.length > 1 ? `${gap.name} in ${count(verdicts.length)} ${groupName(gap.group)}` : placeOf(gap);
  const name = `${place} ${verdict.decision}${verdicts.length > 1 && !gap.group.clue ? "" : value}`;
  for (const [one] of verdicts) decisions.drafts.delete(one);
  decisions.record(name, verdicts);
  say(`${verdicts.length > 1 ? name : capitalised(name)}. ${guardNote(verdict.value)}`);
  if (verdicts.length < membersOf(gap).length) showRest(gap);
  resume(list.position + 1);
  reveal();
}

/** Put the gaps of a group that `gap` did not decide on a line of their own, right below it. */
function showRest(gap) {
  const rest = gap.group.gaps.find((one) => !decisions.of(one) && !list.items.includes(one) && passing.includes(one));
  const { items, position } = list;
  if (!rest) return;
  list.show(items.toSpliced(position + 1, 0, rest));
  list.select(position);
}

/** Switch between deciding for the whole group and for one row. */
function toggleGroup() {
  const gap = list.current;
  if (!gap?.group) return;
  Object.assign(gap.group, { together: !gap.group.together, wasSplit: true });
  listGaps();
  resume(lineOfGap(gap));
  reveal();
}

/** The position of the line that shows `gap`, or else the present one. */
function lineOfGap(gap) {
  const positions = [list.items.indexOf(gap), list.items.findIndex((one) => gap?.group && one.group === gap.group)];
  return positions.find((position) => position >= 0) ?? list.position;
}

function write(value) {
  const fault = faultOf(list.current, value);
  if (fault) showNote(fault, true);
  else decide(verdictFor(list.current, value));
}

function accept() {
  const gap = list.current;
  if (gap) write(decisions.drafts.get(gap)?.trim() ?? decisions.shown(gap));
}

const reject = () => list.current && decide(rejection(list.current));

function correct() {
  reveal();
  box.focus();
  box.select();
}

function keepTyped() {
  decisions.type(list.current, box.value);
  showOffer(list.current, decisions);
  list.draw();
  showProgress();
}

function startTyping(text) {
  if (!list.current) return;
  correct();
  box.value = text;
  keepTyped();
  say("Enter accepts what you type, and Esc drops it.");
}

function dropTyped() {
  decisions.drafts.delete(list.current);
  say("");
  resume();
}

/** A warning of the typed values that an action left out, if there are any. */
function typedWarning() {
  const [first] = decisions.drafts.keys();
  return first ? `Left out ${counted(decisions.drafts.size, "value")} that you typed but did not accept: see ${placeOf(first)}.` : "";
}

function acceptAll() {
  const fills = untouchedFills();
  const name = `${counted(fills.length, "fill")} accepted`;
  decisions.record(name, fills.map((gap) => [gap, verdictFor(gap, gap.value)]));
  say(`${name}.`, typedWarning());
  resume();
}

function showStep(step, done, none) {
  say(step ? `${done}: ${step.name}.` : none);
  resume(lineOfGap(step?.after[0][0]));
  reveal();
}

const undo = () => showStep(decisions.undo(), "Undone", "There is nothing to undo.");
const redo = () => showStep(decisions.redo(), "Redone", "There is nothing to redo.");

function download() {
  saveDecisions(data.heading, decisions.made);
  say(`Downloading ${counted(decisions.made.size, "decision")}. They stay in this page until you close it.`, typedWarning());
}

/** A download cannot be taken back, so its key waits to see whether it began a word. */
function downloadSoon() {
  clearTimeout(downloading);
  downloading = setTimeout(download, HASTE);
}

/** A function that takes back all that keys do from now on. */
function checkpoint() {
  const [restore, position] = [decisions.checkpoint(), list.position];
  return () => {
    clearTimeout(downloading);
    restore();
    resume(position);
  };
}

/** Add a file's decisions to those in the page, which stand. */
async function load(file) {
  try {
    const { verdicts, unlisted } = await readDecisions(file, data.heading, gaps);
    const fresh = verdicts.filter(([gap]) => !decisions.of(gap));
    const kept = verdicts.filter(([gap, verdict]) => decisions.of(gap) && decisions.differs(gap, verdict));
    const name = `${counted(fresh.length, "decision")} loaded from ${file.name}`;
    const warnings = [
      kept.length && `Kept ${counted(kept.length, "decision")} in this page where the file differs: see ${placeOf(kept[0][0])}.`,
      unlisted && `Left out ${counted(unlisted, "decision")} on cells that this page does not list.`,
    ];
    decisions.record(name, fresh);
    for (const [{ group }, { decision, isShared }] of fresh) {
      if (group && !isShared && decision !== "accepted") Object.assign(group, { together: false, wasSplit: true });
    }
    say(`${name}.`, warnings.filter(Boolean).join(" "));
    applyFilters();
    resume();
  } catch (error) {
    say("", `${file.name} was not loaded: ${error.message}.`);
  }
}
