// The decisions file. `heading` names its format and identifies the table.

const NO_DECISIONS = "it is not a decisions file. Choose one that “Download decisions” saved";

function lineOf([gap, { decision, value, refused, isShared }]) {
  const { text, clue } = gap.group ?? {};
  const shared = isShared && clue && { clue: { column: clue.column, text, without_digits: clue.without_digits } };
  return { row: gap.row, column: gap.name, decision, value: refused ?? value, was: gap.cells[gap.column], id: gap.id, ...shared };
}

function saveDecisions(heading, made) {
  const decisions = [...made].sort(([a], [b]) => byRow(a, b)).map(lineOf);
  const file = new Blob([JSON.stringify({ ...heading, decisions }, null, 1)], { type: "application/json" });
  const name = `${heading.table.name.replace(/\.[^.]*$/, "")}.decisions.json`;
  element("a", { href: URL.createObjectURL(file), download: name }).click();
}

function isDecision(line) {
  if (!VERDICTS.includes(line?.decision)) return false;
  return line.decision === "rejected" || (typeof line.value === "string" && line.value.trim() !== "");
}

/** The file's pairs of a gap and its verdict, and how many more name no gap. Throws if it is not this table's. */
async function readDecisions(file, heading, gaps) {
  const content = await file.text().then(JSON.parse).catch(() => null);
  const { format, version, table, decisions } = content ?? {};
  if (format !== heading.format) throw new Error(NO_DECISIONS);
  if (version > heading.version) throw new Error("a later release of PRPMI wrote it");
  if (!table?.digest || !Array.isArray(decisions) || !decisions.every(isDecision)) throw new Error("it is damaged");
  if (table.digest !== heading.table.digest) throw new Error("it was made for another table. To carry it to this one, run again with --decisions");
  const byPlace = new Map(gaps.map((gap) => [`${gap.row} ${gap.name}`, gap]));
  const verdicts = decisions.flatMap(({ row, column, decision, value = "", clue }) => {
    const gap = byPlace.get(`${row} ${column}`);
    if (!gap) return [];
    // Another run may have filled the gap differently, and the reviewer's value stands.
    const verdict = decision === "rejected" ? rejection(gap, value) : verdictFor(gap, value);
    return [[gap, { ...verdict, isShared: Boolean(clue) }]];
  });
  return { verdicts, unlisted: decisions.length - verdicts.length };
}
