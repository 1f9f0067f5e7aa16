// Building elements. Children that are strings become text nodes, so text never becomes markup.

const flatten = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...flatten(children));
  return element;
}

export const el = (tag, attributes = {}, ...children) =>
  dress(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (element, ...children) => element.replaceChildren(...flatten(children));

export const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

// W_Q gets its subscript. This is for the page's own words, and never for a user's.
export const subscripted = (text) =>
  text.split(/_([A-Za-z0-9]+)/).map((part, index) => (index % 2 ? el("sub", {}, part) : part));

export const prose = (text, kind) => el("p", { class: kind }, el("span", {}, subscripted(text)));

export const formula = (...equations) =>
  el(
    "p",
    { class: "formula" },
    equations.map((equation) => el("span", {}, subscripted(equation))),
  );

// A section's id makes it a place that `update` can scroll to.
export const section = (id, title, explanation, ...content) =>
  el(
    "section",
    { id, tabindex: -1 },
    el("h3", {}, subscripted(title)),
    explanation && prose(explanation),
    content,
  );

export const sideBySide = (...items) =>
  el(
    "div",
    { class: "side-by-side" },
    flatten(items).map((item) =>
      typeof item === "string" ? el("span", { class: "sign" }, subscripted(item)) : item,
    ),
  );
