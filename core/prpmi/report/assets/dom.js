// Small helpers. Text reaches the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const oneLine = (text) => text.replace(/\r\n?|\n/g, " ↵ ");
const quoted = (text) => `“${oneLine(text).replace(/^(.{40}).+/su, "$1…")}”`;

/** A pattern that matches just `text`. */
const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** A share in percent. Only certainty shows as 100%. */
const wholePercent = (share) => Math.min(Math.round(share * 100), share < 1 ? 99 : 100);
const percent = (share) => `${wholePercent(share)}%`;

/** Whether a node and `below` pixels under it lie in the window, above the bar at its foot. */
function isInWindow(node, below = 0) {
  const { top, bottom } = node.getBoundingClientRect();
  return top >= 0 && bottom + below <= byId("bar").getBoundingClientRect().top;
}

/** Whether the middle of a node shows, in whatever box it scrolls. */
function isUncovered(node) {
  const { x, y, width, height } = node.getBoundingClientRect();
  return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function element(tag, attributes, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

function shape(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}
