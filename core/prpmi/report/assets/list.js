// A list box that builds only the lines in view, so that its length costs nothing.

const LINE_HEIGHT = 30;
const SPARE_LINES = 6;

class VirtualList {
  items = [];
  position = 0;
  #canvas = element("div", { role: "presentation" });

  /** `cellsOf(item)` builds a line's content, and `onSelect(item)` hears of each move. */
  constructor(box, cellsOf, onSelect) {
    Object.assign(this, { box, cellsOf, onSelect });
    box.append(this.#canvas);
    box.addEventListener("scroll", () => this.draw());
    box.addEventListener("click", ({ target }) => {
      const line = target.closest("[role=option]");
      if (line) this.select(line.getAttribute("aria-posinset") - 1);
    });
    new ResizeObserver(() => this.draw()).observe(box);
  }

  get current() {
    return this.items[this.position];
  }

  get pageSize() {
    return Math.floor(this.box.clientHeight / LINE_HEIGHT);
  }

  show(items) {
    this.items = items;
    this.#canvas.style.height = `${items.length * LINE_HEIGHT}px`;
    this.select(0);
  }

  select(position) {
    this.position = Math.max(0, Math.min(position, this.items.length - 1));
    const top = this.position * LINE_HEIGHT;
    const lowest = top + LINE_HEIGHT - this.box.clientHeight;
    this.box.scrollTop = Math.min(top, Math.max(this.box.scrollTop, lowest));
    this.draw();
    this.onSelect(this.current);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / LINE_HEIGHT) - SPARE_LINES);
    const inView = this.items.slice(first, first + this.pageSize + 2 * SPARE_LINES);
    this.#canvas.replaceChildren(...inView.map((item, offset) => this.#line(item, first + offset)));
    const active = `line-${this.position}`;
    this.box.setAttribute("aria-activedescendant", byId(active) ? active : "");
  }

  #line(item, position) {
    const attributes = {
      id: `line-${position}`,
      class: "line",
      role: "option",
      "aria-selected": position === this.position,
      "aria-posinset": position + 1,
      "aria-setsize": this.items.length,
    };
    const line = element("div", attributes, ...this.cellsOf(item));
    line.style.top = `${position * LINE_HEIGHT}px`;
    line.style.height = `${LINE_HEIGHT}px`;
    return line;
  }
}
