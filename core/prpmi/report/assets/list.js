// A list box that builds only the lines in view, so that its length costs nothing.

const LINE_HEIGHT = 30;
const SPARE_LINES = 6;

class VirtualList {
  items = [];
  position = 0;
  #canvas = element("div", { role: "presentation" });
  #drawnTop = 0;

  /** `cellsOf(item)` builds a line's content, and `onSelect()` hears of each move. */
  constructor(box, cellsOf, onSelect) {
    Object.assign(this, { box, cellsOf, onSelect });
    box.append(this.#canvas);
    box.addEventListener("scroll", () => box.scrollTop === this.#drawnTop || this.draw());
    box.addEventListener("click", ({ target }) => {
      const line = target.closest("[role=option]");
      if (line) this.select(line.getAttribute("aria-posinset") - 1);
    });
    new ResizeObserver(() => this.draw()).observe(box);
  }

  get current() {
    return this.items[this.position];
  }

  get currentLine() {
    return byId(`line-${this.position}`);
  }

  /** Whether the selected line lies within the box. Zooming can leave a part of a pixel over. */
  get showsCurrent() {
    return Math.abs(this.box.scrollTop - this.#nearestTop) < 1;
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
    this.scrollToCurrent();
    this.onSelect();
  }

  scrollToCurrent() {
    this.box.scrollTop = this.#nearestTop;
    this.draw();
  }

  draw() {
    this.#drawnTop = this.box.scrollTop;
    const first = Math.max(0, Math.floor(this.#drawnTop / LINE_HEIGHT) - SPARE_LINES);
    const inView = this.items.slice(first, first + this.pageSize + 2 * SPARE_LINES);
    this.#canvas.replaceChildren(...inView.map((item, offset) => this.#line(item, first + offset)));
    this.box.setAttribute("aria-activedescendant", this.currentLine?.id ?? "");
  }

  /** The nearest scroll position that shows the selected line. */
  get #nearestTop() {
    const top = this.position * LINE_HEIGHT;
    return Math.min(top, Math.max(this.box.scrollTop, top + LINE_HEIGHT - this.box.clientHeight));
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
