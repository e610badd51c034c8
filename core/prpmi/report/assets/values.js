// What to tell a reviewer about a value before it is recorded.

const DIGITS = /(?:\d+(?:[.,'’\s]\d+)*|[.,]\d+)(?:e[-+]?\d+)?/g;
const [OPENS_FORMULA, HARMLESS] = data.formulas.map((pattern) => new RegExp(pattern));

/** A text without what any number may have around it, and with 0 for its digits: "-1.5 kg" is "0kg". */
function outline(text) {
  return text.normalize("NFKC").toLowerCase().replace(DIGITS, "0").replace(/[-+−–()%\s\p{Sc}]/gu, "");
}

/** Whether `value` is one number, with no unit or with one that its column shows in this page. */
function isNumber(value, column) {
  const wanted = outline(value);
  const alike = (text) => outline(text) === wanted;
  const shows = (gap) => alike(gap.cells[column]) || (gap.column === column && alike(gap.value));
  return wanted === "0" || (wanted.includes("0") && gaps.some(shows));
}

/** Why a gap cannot take `value`, or "" if it can. */
function faultOf(gap, value) {
  if (!value) return "Type a value, or reject the gap to leave it open.";
  if (offered(gap).includes(value)) return "";
  const kind = data.kinds[gap.column];
  const wants = (what) => `${gap.name} holds ${what}s, and ${quoted(value)} is not one. Write a ${what} in digits.`;
  if (kind === "date") return /\p{Nd}/u.test(value) ? "" : wants("date");
  return ["number", "integer"].includes(kind) && !isNumber(value, gap.column) ? wants("number") : "";
}

/** What `apply` will add to `value`, or "" if it adds nothing. */
function guardNote(value) {
  if (value.startsWith("'") || !OPENS_FORMULA.test(value) || HARMLESS.test(value)) return "";
  return "In a CSV file this value gets an apostrophe in front, so that no spreadsheet runs it as a formula.";
}
