// The two charts of held-back cells. Both axes of each run from 0 to 100%.

const PLOT = { left: 50, right: 204, top: 10, bottom: 140, width: 220, height: 176 };
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const HIGH_PRECISION = 0.95;

const plotX = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
const plotY = (share) => PLOT.bottom - share * (PLOT.bottom - PLOT.top);

function segment(style, x1, y1, x2, y2) {
  return shape("line", { class: style, x1: plotX(x1), y1: plotY(y1), x2: plotX(x2), y2: plotY(y2) });
}

function dot(x, y, r, title) {
  return shape("circle", { class: "dot", cx: plotX(x), cy: plotY(y), r }, shape("title", {}, title));
}

function chart(across, up, caption, marks) {
  const label = (text, x, y, more = {}) => shape("text", { x, y, "text-anchor": "middle", ...more }, text);
  const axes = TICKS.flatMap((tick) => [
    segment("grid", 0, tick, 1, tick),
    label(percent(tick), PLOT.left - 5, plotY(tick) + 4, { "text-anchor": "end" }),
  ]);
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": `${up} by ${across}` },
    ...axes,
    ...[0, 0.5, 1].map((tick) => label(percent(tick), plotX(tick), PLOT.bottom + 15)),
    label(across, plotX(0.5), PLOT.bottom + 30),
    label(up, -plotY(0.5), 10, { transform: "rotate(-90)" }),
    ...marks,
  );
  return [picture, element("figcaption", {}, caption)];
}

function coverageChart(points, scope) {
  const precise = points.findLast(([, precision]) => precision >= HIGH_PRECISION);
  const caption = precise
    ? `the surest ${percent(precise[0])} were ${percent(precise[1])} right.`
    : `${percent(points.at(-1)[1])} were right; no threshold reached ${percent(HIGH_PRECISION)}.`;
  const line = points.map(([covered, precision]) => `${plotX(covered)},${plotY(precision)}`);
  return chart("share filled, surest first", "share right", `${scope} ${caption}`, [
    shape("polyline", { class: "curve", points: line.join(" ") }),
    ...points.map(([covered, precision, least]) =>
      dot(covered, precision, 2, `Confidence from ${percent(least)}: ${percent(covered)} filled, ${percent(precision)} right`),
    ),
  ]);
}

function calibrationChart(points, scope) {
  const error = points.reduce((sum, [stated, right, share]) => sum + share * Math.abs(stated - right), 0);
  const caption = `${scope} confidence was ${(error * 100).toFixed(1)} points off on average.`;
  return chart("stated confidence", "share right", caption, [
    segment("ideal", 0, 0, 1, 1),
    ...points.map(([stated, right, share]) =>
      dot(stated, right, 2 + 7 * Math.sqrt(share), `Stated ${percent(stated)}, right ${percent(right)}, ${percent(share)} of cells`),
    ),
  ]);
}

/** Draw both charts for one column, or for all when `name` is undefined. */
function drawCharts(curves, name) {
  const scope = name === undefined ? "On held-back cells," : `On held-back cells of ${name},`;
  for (const [id, draw] of [["coverage", coverageChart], ["calibration", calibrationChart]]) {
    const nothing = [element("figcaption", {}, "No known cells could be held back to measure this.")];
    byId(id).replaceChildren(...(curves[id].length ? draw(curves[id], scope) : nothing));
  }
}
