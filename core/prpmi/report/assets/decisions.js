// What the reviewer decided, with undo, and its file.

const VERDICTS = ["accepted", "corrected", "rejected"];

class Decisions {
  #made = new Map(); // gap -> {decision, value}
  #history = [];
  unsaved = false;

  /** `heading` identifies the table in the file. */
  constructor(heading) {
    this.heading = heading;
  }

  of(gap) {
    return this.#made.get(gap);
  }

  /** Record pairs of a gap and its verdict, as one step to undo. */
  record(verdicts) {
    this.#history.push(verdicts.map(([gap]) => [gap, this.of(gap)]));
    this.#set(verdicts);
  }

  /** Take back the last step, and return a gap that it changed. */
  undo() {
    const step = this.#history.pop() ?? [];
    this.#set(step);
    return step[0]?.[0];
  }

  tally() {
    const counts = new Map(VERDICTS.map((verdict) => [verdict, 0]));
    for (const { decision } of this.#made.values()) counts.set(decision, counts.get(decision) + 1);
    return [...counts].map(([verdict, total]) => `${count(total)} ${verdict}`).join(" · ");
  }

  download() {
    const lines = [...this.#made]
      .sort(([a], [b]) => a.row - b.row || a.column - b.column)
      .map(([gap, verdict]) => ({ row: gap.row, column: gap.name, ...verdict, was: gap.cells[gap.column] }));
    const file = new Blob([JSON.stringify({ ...this.heading, decisions: lines }, null, 1)], { type: "application/json" });
    const name = `${this.heading.table.name.replace(/\.[^.]*$/, "")}.decisions.json`;
    element("a", { href: URL.createObjectURL(file), download: name }).click();
    this.unsaved = false;
  }

  /** Carry on from an earlier download. Throws if it is not this report's. */
  load(text, gaps) {
    const { format, version, table, decisions } = JSON.parse(text);
    if (format !== this.heading.format || version !== this.heading.version) throw new Error("it is no decisions file");
    if (table.digest !== this.heading.table.digest) throw new Error("it was made for another table");
    const byPlace = new Map(gaps.map((gap) => [`${gap.row} ${gap.name}`, gap]));
    const verdicts = decisions.map(({ row, column, decision, value = "" }) => {
      const gap = byPlace.get(`${row} ${column}`);
      if (!gap || !VERDICTS.includes(decision)) throw new Error(`row ${row} of ${column} is not in this report`);
      // Another run may have filled the gap differently, and the reviewer's value stands.
      return [gap, decision === "rejected" ? REJECTED : verdictFor(gap, String(value))];
    });
    this.record(verdicts);
  }

  #set(verdicts) {
    for (const [gap, verdict] of verdicts) {
      if (verdict) this.#made.set(gap, verdict);
      else this.#made.delete(gap);
      this.unsaved = true;
    }
  }
}

const REJECTED = { decision: "rejected", value: "" };

function verdictFor(gap, value) {
  return { decision: value === gap.value ? "accepted" : "corrected", value };
}
