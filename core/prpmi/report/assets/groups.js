// Gaps that share a clue or a rule, and can be decided at once.

/** The gaps that the line of `gap` stands for. */
const membersOf = (gap) => (gap.group?.together ? gap.group.gaps : [gap]);

/** "rows with payee Uber". */
const groupName = ({ text, clue }) => `rows with ${clue ? `${clue.column} ${text}` : text}`;

function scopeName(group) {
  if (group.gaps.length === 1) return `Also decide for later ${groupName(group)}`;
  return `Decide for all ${count(group.gaps.length)} ${groupName(group)}${group.clue ? ", and later ones" : ""}`;
}

/** Pairs of a gap and its verdict, for a verdict on the line of `gap`. */
function spread(gap, verdict, decisions) {
  const [members, clue] = [membersOf(gap), gap.group?.together && gap.group.clue];
  const isRejected = verdict.decision === "rejected";
  if (!clue) {
    if (verdict.decision === "corrected") return [[gap, verdict]];
    const ruled = members.filter((one) => one === gap || decisions.of(one)?.decision !== "corrected");
    return ruled.map((one) => [one, isRejected ? rejection(one) : verdictFor(one, one.value)]);
  }
  const meant = members.filter((one) => !isRejected || one.value === gap.value);
  return meant.map((one) => [one, { ...(isRejected ? verdict : verdictFor(one, verdict.value)), isShared: true }]);
}

/** One line for each group that is decided together. One that was taken apart stays in its place. */
function collapsed(gaps) {
  const byLine = Map.groupBy(gaps, (gap) => (gap.group?.together || gap.group?.wasSplit ? gap.group : gap));
  return [...byLine].flatMap(([line, members]) => (line.together ? members[0] : members));
}

/** What a reviewer should know before deciding for a whole group. */
function groupNote({ gaps, clue, isUsual }) {
  if (!clue) return "Accept and Reject take each row's own value. A correction is for this row.";
  const fills = [...Map.groupBy(gaps, (gap) => gap.value)].sort(([, a], [, b]) => b.length - a.length);
  const told = fills.slice(0, 3).map(([value, some]) => `${value ? quoted(value) : "open"} (${count(some.length)})`);
  const measured = isUsual ? `Known rows that share their ${clue.column} agree ${percent(clue.agreement)} of the time.` : "Its known rows differ.";
  const trust = clue.agreement === null ? `Too few known cells show whether ${clue.column} settles this.` : measured;
  return fills.length > 1 ? `${trust} Their fills: ${told.join(", ")}${fills.length > 3 ? ", …" : "."}` : trust;
}
