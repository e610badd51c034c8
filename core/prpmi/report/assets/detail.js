// How one gap is shown: as a line of the list, and in full beside it.

const stateOf = (gap, decisions) => (decisions.drafts.has(gap) ? "typed" : (decisions.of(gap)?.decision ?? ""));

function valueOf(gap, decisions) {
  const [value, state] = [decisions.shown(gap), stateOf(gap, decisions)];
  if (!value && state !== "typed") return element("span", { class: "left-open" }, "left open");
  return element("span", { class: state === "rejected" ? "struck" : "", dir: "auto" }, oneLine(value));
}

function lineCells(gap, decisions) {
  const state = stateOf(gap, decisions);
  const confidence = element("span", {});
  if (gap.value && gap.confidence !== null) {
    const bar = element("span", { class: "bar" });
    bar.style.setProperty("--share", percent(gap.confidence));
    confidence.append(bar, percent(gap.confidence));
  }
  return [
    element("span", { class: "quiet" }, count(gap.row)),
    element("span", {}, gap.name),
    valueOf(gap, decisions),
    confidence,
    element("span", { class: state }, state),
  ];
}

function summaryOf(gap, state) {
  const change = { corrected: "corrected from", typed: "typed in place of" }[state];
  const facts = state ? [change && gap.value ? `${change} ${quoted(gap.value)}` : state] : [];
  if (gap.value && gap.confidence !== null) facts.push(`${percent(gap.confidence)} confidence`);
  if (gap.low) facts.push(`90% interval ${gap.low} to ${gap.high}`);
  if (gap.method) facts.push(gap.method);
  return facts.join(" · ");
}

/** The quote, with the value marked where it first occurs. */
function marked(quote, value) {
  const found = value && new RegExp(`(?<![\\p{L}\\p{N}])${literal(value)}(?![\\p{L}\\p{N}])`, "iu").exec(quote);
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

function alternativesOf(gap, verdict, choose) {
  const offer = (value, remark, ...key) => {
    const button = element("button", { type: "button" }, ...key, ` ${oneLine(value)} `, element("small", {}, remark));
    button.addEventListener("click", () => choose(value));
    return button;
  };
  const buttons = gap.alternatives.map(([value, chance], index) => offer(value, percent(chance), element("kbd", {}, index + 1)));
  if (gap.value && verdict?.decision === "corrected") buttons.push(offer(gap.value, "the fill"));
  return buttons.length ? [element("div", { class: "alternatives" }, ...buttons)] : [];
}

function rowOf(gap) {
  const pairs = columns.flatMap((name, column) => [
    element("dt", {}, name),
    element("dd", { dir: "auto" }, column === gap.column ? element("mark", {}, "this gap") : gap.cells[column]),
  ]);
  return [element("dl", {}, ...pairs)];
}

/** Put a line under the box. */
function showNote(text, isFault = false) {
  byId("note").textContent = text;
  byId("correction").setAttribute("aria-invalid", isFault);
}

/** Show the value that accepting would record. */
function showOffer(gap, decisions) {
  const value = decisions.shown(gap).trim();
  byId("value").replaceChildren(valueOf(gap, decisions));
  byId("summary").textContent = summaryOf(gap, stateOf(gap, decisions));
  byId("accept").disabled = !value;
  byId("correction").rows = byId("correction").value.split("\n").length;
  showNote(guardNote(value));
}

/** Fill the panel beside the list. `choose(value)` hears of a click on an alternative. */
function showDetail(gap, decisions, choose) {
  byId("gap").hidden = !gap;
  byId("place").textContent = gap ? capitalised(placeOf(gap)) : "No gap to show";
  if (!gap) return;
  byId("correction").value = decisions.shown(gap);
  showOffer(gap, decisions);
  const parts = [
    [gap.value ? "Evidence" : "Why it was left open", evidenceOf(gap)],
    ["Alternatives", alternativesOf(gap, decisions.of(gap), choose)],
    ["The row", rowOf(gap)],
  ];
  byId("explanation").replaceChildren(
    ...parts.flatMap(([title, nodes]) => (nodes.length ? [element("h3", {}, title), ...nodes] : [])),
  );
  byId("explanation").scrollTop = 0;
}
