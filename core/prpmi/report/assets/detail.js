// How one gap is shown: as a line of the list, and in full beside it.

const stateOf = (gap, decisions) => (decisions.drafts.has(gap) ? "typed" : (decisions.of(gap)?.decision ?? ""));

function valueOf(gap, decisions) {
  const [value, state] = [decisions.shown(gap), stateOf(gap, decisions)];
  if (!value && state !== "typed") return element("span", { class: "left-open" }, "left open");
  return element("span", { class: state === "rejected" ? "struck" : "", dir: "auto" }, oneLine(value));
}

/** An estimate is seldom exactly right, so without a tolerance its range tells more than its confidence. */
const showsConfidence = (gap) => gap.value && gap.confidence !== null && (!gap.range || data.near[gap.column]);

function lineCells(gap, decisions, isGrouped) {
  const [state, rows] = [stateOf(gap, decisions), isGrouped ? membersOf(gap).length : 1];
  const confidence = element("span", {}, gap.range && !showsConfidence(gap) ? "estimate" : "");
  if (showsConfidence(gap)) {
    const bar = element("span", { class: "bar" });
    bar.style.setProperty("--share", percent(gap.confidence));
    confidence.append(bar, percent(gap.confidence));
  }
  const aside = (text) => (text ? element("small", {}, ` ${text}`) : "");
  return [
    rows > 1 ? element("b", {}, counted(rows, "row")) : element("span", { class: "quiet" }, count(gap.row)),
    element("span", {}, gap.name, aside(gap.group?.clue && `for ${gap.group.text}`)),
    element("span", {}, valueOf(gap, decisions), aside(decisions.shown(gap) === gap.value && gap.range && `(${gap.range})`)),
    confidence,
    element("span", { class: state }, state),
  ];
}

function summaryOf(gap, state) {
  const change = { corrected: "corrected from", typed: "typed in place of" }[state];
  const facts = state ? [change && gap.value ? `${change} ${quoted(gap.value)}` : state] : [];
  if (gap.range) facts.push(`an estimate: ${gap.range}, nine times in ten`);
  if (showsConfidence(gap)) facts.push(`${percent(gap.confidence)} sure ${data.near[gap.column]}`.trim());
  return facts.join(" · ");
}

/** The quote, with the value marked where it first occurs. */
function marked(quote, value) {
  const found = value && new RegExp(`(?<![\\p{L}\\p{N}])${literal(value)}(?![\\p{L}\\p{N}])`, "iu").exec(quote);
  if (!found) return [quote];
  return [quote.slice(0, found.index), element("mark", {}, found[0]), quote.slice(found.index + found[0].length)];
}

function evidenceOf(gap) {
  return [
    gap.explanation && element("blockquote", { dir: "auto" }, ...marked(gap.explanation, gap.value)),
    gap.link && element("p", {}, element("a", { href: gap.link, target: "_blank", rel: "noreferrer" }, gap.link)),
    gap.reason && element("p", {}, gap.reason),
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

/** Show which other rows a decision can be for. */
function showScope({ group }) {
  byId("scope").hidden = !group;
  if (!group) return;
  byId("together").checked = group.together;
  byId("scope-name").textContent = scopeName(group);
  byId("scope-note").textContent = groupNote(group);
}

/** Fill the panel beside the list. `choose(value)` hears of a click on an alternative. */
function showDetail(gap, decisions, choose) {
  byId("gap").hidden = !gap;
  byId("place").textContent = gap ? capitalised(placeOf(gap)) : "No gap to show";
  if (!gap) return;
  byId("correction").value = decisions.shown(gap);
  showOffer(gap, decisions);
  showScope(gap);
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
