// The run, as page.py wrote it into the page.

const data = JSON.parse(byId("data").textContent);
const { columns } = data.heading.table;
const gaps = data.gaps.map(readGap); // the most doubtful fill first, open gaps last

function readGap([row, column, value, confidence, alternatives, method, source, evidence, reason, low, high]) {
  const place = { row, column, name: columns[column], cells: data.rows[row] };
  return { value, confidence, alternatives, method, source, evidence, reason, low, high, ...place };
}

const byRow = (a, b) => a.row - b.row || a.column - b.column;
const placeOf = (gap) => `row ${count(gap.row)}, ${gap.name}`;
const offered = (gap) => [gap.value, ...gap.alternatives.map(([value]) => value)];
