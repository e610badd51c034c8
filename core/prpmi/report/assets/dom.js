// Small helpers. Text reaches the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

/** A share in percent. Only certainty shows as 100%. */
function percent(share) {
  return `${Math.min(Math.round(share * 100), share < 1 ? 99 : 100)}%`;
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
