// The run, as page.py wrote it into the page.

const data = JSON.parse(byId("data").textContent);
const { columns } = data.heading.table;
const gaps = data.gaps.map(readGap); // the most doubtful fill first, open gaps last

function readGap([row, column, value, confidence, alternatives, explanation, link, reason, isEstimate, range]) {
  const place = { row, column, name: columns[column], cells: data.rows[row], id: data.ids[row] };
  return { value, confidence, alternatives, explanation, link, reason, isEstimate, range, ...place };
}

for (const [rank, position] of data.order.entries()) gaps[position].rank = rank;
for (const [text, isClue, together, positions] of data.groups) {
  const members = positions.map((position) => gaps[position]);
  const group = { text, clue: isClue && data.clues[members[0].name], together, isUsual: together, gaps: members };
  for (const gap of members) gap.group = group;
}

const byRow = (a, b) => a.row - b.row || a.column - b.column;
const placeOf = (gap) => `row ${count(gap.row)}, ${gap.name}`;
const offered = (gap) => [gap.value, ...gap.alternatives.map(([value]) => value)];
