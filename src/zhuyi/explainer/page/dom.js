// Building elements. Children that are strings become text nodes, so text never becomes markup.

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const el = (tag, attributes = {}, ...children) =>
  dress(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const range = (count) => Array.from({ length: count }, (_, index) => index);

export const total = (values) => values.reduce((sum, value) => sum + value, 0);

// Three significant digits, which the page's 16-bit numbers can vouch for.
export function digits(value) {
  if (value === -Infinity) return "−∞";
  const size = Math.abs(value);
  const text = size !== 0 && size < 1e-3 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
  return text.replace(/-/g, "−");
}

// The bar at the foot of the window: a headline, and the arithmetic behind it.
export function say(headline, detail = "") {
  document.getElementById("readout").replaceChildren(el("strong", {}, headline), el("span", {}, detail));
}

export function section(title, explanation, ...content) {
  return el("section", {}, el("h3", {}, title), explanation && el("p", {}, explanation), content);
}

// W_Q gets its subscript.
export function formula(text) {
  const parts = text.split(/_(\w+)/).map((part, index) => (index % 2 ? el("sub", {}, part) : part));
  return el("p", { class: "formula" }, parts);
}

export const sideBySide = (...items) =>
  el(
    "div",
    { class: "side-by-side" },
    items.map((item) => (typeof item === "string" ? el("span", { class: "sign" }, item) : item)),
  );
