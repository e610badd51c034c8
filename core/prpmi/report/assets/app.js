// Wires the keys, buttons and filters to the actions.

// Letters and digits work anywhere outside a field. The other keys have their usual jobs outside the list.
const LETTERS = {
  a: onceSeen(accept),
  r: onceSeen(reject),
  c: correct,
  u: undo,
  y: redo,
  d: downloadSoon,
  j: () => move(1),
  k: () => move(-1),
};
const LIST_KEYS = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  PageDown: () => move(list.pageSize),
  PageUp: () => move(-list.pageSize),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  Enter: correct,
  " ": toggleGroup,
};
const BOX_KEYS = { Enter: onceSeen(accept), Escape: dropTyped };
const BUTTONS = { accept, reject, undo, redo, download, "accept-all": acceptAll, load: () => byId("decisions-file").click() };

function commandFor(key, target) {
  if (target === box) return BOX_KEYS[key];
  if (target.matches("input, select")) return key === "Escape" ? resume : undefined;
  const alternative = list.current?.alternatives[key - 1];
  if (alternative) return onceSeen(() => write(alternative[0]), document.querySelectorAll(".alternatives button")[key - 1]);
  return LETTERS[key] ?? (target === list.box ? LIST_KEYS[key] : undefined);
}

/** The second click of a double click would decide the gap that the first one brought up. */
function stopDoubleClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.stopPropagation();
  resume();
}

new Keys(commandFor, checkpoint, startTyping);
for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
byId("bench").addEventListener("click", stopDoubleClick, { capture: true });
list.box.addEventListener("click", () => reveal());
byId("together").addEventListener("change", toggleGroup);
box.addEventListener("input", keepTyped);
byId("filters").addEventListener("input", applyFilters);
byId("decisions-file").addEventListener("change", ({ target }) => {
  if (target.files.length) load(target.files[0]);
  target.value = "";
});
window.addEventListener("beforeunload", (event) => decisions.holdsWork && event.preventDefault());
for (const button of document.querySelectorAll("[data-column]")) {
  button.addEventListener("click", () => {
    filters.column.value = filters.column.value === button.dataset.column ? "" : button.dataset.column;
    applyFilters();
    resume();
  });
}

applyFilters();
resume();
