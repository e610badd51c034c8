// Which gaps the list shows, and in what order.

const SHOWN = {
  all: () => true,
  undecided: (gap, decisions) => (gap.value && !decisions.of(gap)) || decisions.drafts.has(gap),
  decided: (gap, decisions) => decisions.of(gap),
  open: (gap) => !gap.value,
};
const ORDERS = {
  gain: (a, b) => a.rank - b.rank,
  sure: (a, b) => !a.value - !b.value || b.confidence - a.confidence,
  row: byRow,
};

/** A fill that shows as 99% is at least 99, even if it was rounded up. */
function reaches({ value, confidence }, least) {
  return value && Math.max(wholePercent(confidence), confidence * 100) >= least;
}

/** The gaps that pass the form's `fields`. */
function filtered(fields, decisions) {
  const [column, least, find] = [fields.column.value, Number(fields.least.value), fields.find.value.trim()];
  const wanted = new RegExp(literal(find), "iu");
  const mentions = (texts) => texts.some((text) => wanted.test(text));
  const about = (gap) => [decisions.shown(gap), ...offered(gap), gap.explanation, gap.reason];
  const passes = SHOWN[fields.show.value];
  const shown = gaps.filter(
    (gap) =>
      passes(gap, decisions) &&
      (!column || gap.column === Number(column)) &&
      (!least || reaches(gap, least)) &&
      (!find || mentions(about(gap)) || mentions(gap.cells)),
  );
  const order = ORDERS[fields.sort.value];
  return order ? shown.sort(order) : shown;
}
