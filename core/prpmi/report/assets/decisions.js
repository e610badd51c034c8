// What the reviewer decided or has only typed so far, with undo and redo.

const VERDICTS = ["accepted", "corrected", "rejected"];

/** Another run would move an estimate a little, so rejecting one refuses any value. */
function rejection(gap, refused = gap.isEstimate ? "" : gap.value) {
  return { decision: "rejected", value: "", refused };
}

function verdictFor(gap, value) {
  return { decision: value === gap.value ? "accepted" : "corrected", value };
}

class Decisions {
  made = new Map(); // gap -> {decision, value, refused, isShared}; a shared one is for all rows with its clue
  drafts = new Map(); // gap -> text that was typed and is no decision yet
  #done = []; // steps: {name, before, after}, the last two being pairs of a gap and its verdict
  #undone = [];

  of(gap) {
    return this.made.get(gap);
  }

  /** The value that the page shows for a gap, which is the one that accepting records. */
  shown(gap) {
    return this.drafts.get(gap) ?? (this.of(gap)?.value || gap.value);
  }

  differs(gap, verdict) {
    return this.of(gap)?.value !== verdict.value;
  }

  /** Keep what the box holds. A box changes line ends, and that is no edit. */
  type(gap, text) {
    this.drafts.delete(gap);
    if (text !== this.shown(gap).replace(/\r\n?/g, "\n")) this.drafts.set(gap, text);
  }

  /** Record pairs of a gap and its verdict as one step, which undo calls `name`. */
  record(name, verdicts) {
    const after = verdicts.filter(([gap, verdict]) => this.differs(gap, verdict) || !this.of(gap).isShared !== !verdict.isShared);
    if (!after.length) return;
    this.#undone = [];
    this.#take({ name, before: after.map(([gap]) => [gap, this.of(gap)]), after });
  }

  /** Take back the last step, if there is one, and return it. */
  undo() {
    const step = this.#done.pop();
    if (step) this.#undone.push(step);
    this.#set(step?.before ?? []);
    return step;
  }

  redo() {
    const step = this.#undone.pop();
    if (step) this.#take(step);
    return step;
  }

  /** A function that puts everything back as it is now, the steps to undo and redo too. */
  checkpoint() {
    const [done, undone, drafts] = [[...this.#done], [...this.#undone], new Map(this.drafts)];
    return () => {
      while (this.#done.at(-1) !== done[this.#done.length - 1]) this.undo();
      for (const step of done.slice(this.#done.length)) this.#take(step);
      [this.#undone, this.drafts] = [undone, drafts];
    };
  }

  /** A page cannot tell whether a download was cancelled, so no work counts as safe. */
  get holdsWork() {
    return this.made.size > 0 || this.drafts.size > 0;
  }

  tally() {
    const counts = new Map(VERDICTS.map((verdict) => [verdict, 0]));
    for (const { decision } of this.made.values()) counts.set(decision, counts.get(decision) + 1);
    if (this.drafts.size) counts.set("only typed", this.drafts.size);
    return [...counts].map(([verdict, total]) => `${count(total)} ${verdict}`).join(" · ");
  }

  #take(step) {
    this.#done.push(step);
    this.#set(step.after);
  }

  #set(verdicts) {
    for (const [gap, verdict] of verdicts) {
      if (verdict) this.made.set(gap, verdict);
      else this.made.delete(gap);
    }
  }
}
