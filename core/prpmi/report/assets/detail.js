// How one gap is shown: as a line of the list, and in full beside it.

function valueOf(gap, verdict) {
  const value = verdict?.value || gap.value;
  const style = !value ? "left-open" : verdict === REJECTED ? "struck" : "";
  return element("span", { class: style, dir: "auto" }, value || "left open");
}

function lineCells(gap, verdict) {
  const confidence = element("span", {});
  if (gap.value && gap.confidence !== null) {
    const bar = element("span", { class: "bar" });
    bar.style.setProperty("--share", percent(gap.confidence));
    confidence.append(bar, percent(gap.confidence));
  }
  return [
    element("span", { class: "quiet" }, count(gap.row)),
    element("span", {}, gap.name),
    valueOf(gap, verdict),
    confidence,
    element("span", { class: verdict?.decision ?? "" }, verdict?.decision ?? ""),
  ];
}

function summaryOf(gap, verdict) {
  const facts = verdict?.decision === "corrected" ? [gap.value ? `corrected from ${gap.value}` : "corrected"] : [];
  if (gap.value && gap.confidence !== null) facts.push(`${percent(gap.confidence)} confidence`);
  if (gap.low) facts.push(`90% interval ${gap.low} to ${gap.high}`);
  if (gap.method) facts.push(gap.method);
  return facts.join(" · ");
}

/** The quote, with the value marked where it first occurs. */
function marked(quote, value) {
  const escaped = value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const found = value && new RegExp(`(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`, "iu").exec(quote);
  if (!found) return [quote];
  return [quote.slice(0, found.index), element("mark", {}, found[0]), quote.slice(found.index + found[0].length)];
}

function evidenceOf(gap) {
  const isLink = /^https?:\/\/\S+$/.test(gap.source);
  const source = isLink ? element("a", { href: gap.source, target: "_blank", rel: "noreferrer" }, gap.source) : gap.source;
  return [
    gap.reason && element("p", {}, gap.reason),
    gap.evidence && element("blockquote", { dir: "auto" }, ...marked(gap.evidence, gap.value)),
    gap.source && element("p", { class: "quiet" }, source),
  ].filter(Boolean);
}

function alternativesOf(gap, choose) {
  const buttons = gap.alternatives.map(([value, chance], index) => {
    const label = [element("kbd", {}, index + 1), ` ${value} `, element("small", {}, percent(chance))];
    const button = element("button", { type: "button" }, ...label);
    button.addEventListener("click", () => choose(value));
    return button;
  });
  return buttons.length ? [element("div", { class: "alternatives" }, ...buttons)] : [];
}

function rowOf(gap, columns) {
  const pairs = columns.flatMap((name, column) => [
    element("dt", {}, name),
    element("dd", { dir: "auto" }, column === gap.column ? element("mark", {}, "this gap") : gap.cells[column]),
  ]);
  return [element("dl", {}, ...pairs)];
}

/** Fill the panel beside the list. `choose(value)` hears of a click on an alternative. */
function showDetail(gap, verdict, columns, choose) {
  byId("gap").hidden = !gap;
  byId("place").textContent = gap ? `Row ${count(gap.row)}, ${gap.name}` : "No gap to show";
  if (!gap) return;
  byId("value").replaceChildren(valueOf(gap, verdict));
  byId("summary").textContent = summaryOf(gap, verdict);
  byId("accept").disabled = !gap.value;
  byId("correction").value = verdict?.value || gap.value;
  const parts = [
    [gap.value ? "Evidence" : "Why it was left open", evidenceOf(gap)],
    ["Alternatives", alternativesOf(gap, choose)],
    ["The row", rowOf(gap, columns)],
  ];
  byId("explanation").replaceChildren(
    ...parts.flatMap(([title, nodes]) => (nodes.length ? [element("h3", {}, title), ...nodes] : [])),
  );
}
