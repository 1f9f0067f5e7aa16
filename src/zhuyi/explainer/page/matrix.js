// A matrix as a heat map. Point at a cell to read it; click it, or use the arrow keys, to pin it.
import { cssColour, isStrongColour, paletteOf } from "./colours.js";
import { classes, el, subscripted } from "./dom.js";
import { decimals, digits } from "./numbers.js";
import { clearReadout, isPinned, pin, say } from "./readout.js";
import { t } from "./state.js";
import { tokenLabel, tokenName, tokenWidth } from "./tokens.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const LABEL_PIXELS = 12;
const MAX_NUMBERED_COLUMNS = 24;

export function heatMap(values, reach, isWeight) {
  const canvas = el("canvas", { width: values[0].length, height: values.length });
  const image = new ImageData(canvas.width, canvas.height);
  const colours = paletteOf(isWeight);
  const pixels = new Uint32Array(image.data.buffer);
  let at = 0;
  for (const row of values)
    for (const value of row)
      pixels[at++] =
        colours[value === -Infinity ? 100 : Math.round(100 + 100 * Math.max(-1, Math.min(1, value / reach)))];
  // This keeps the canvas in main memory, which is quicker for one that is drawn once.
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

// The colours span all but the largest few values, so that an outlier doesn't wash out the rest.
function reachOf(values) {
  const stride = Math.ceil((values.length * values[0].length) / 2000) | 1;
  const sizes = [];
  for (const [index, row] of values.entries())
    for (let column = index % stride; column < row.length; column += stride)
      if (Number.isFinite(row[column])) sizes.push(Math.abs(row[column]));
  return new Float32Array(sizes).sort()[Math.floor(sizes.length * 0.995)] || 1;
}

// Numbers and mask patterns lie over the colours, where the cells are large enough.
function overlay({ values, maskAt }, reach, withNumbers) {
  const grid = el("div", { class: "overlay", "aria-hidden": true });
  for (const [r, row] of values.entries())
    for (const [c, value] of row.entries()) {
      const mask = maskAt?.(r, c);
      if (!mask && !withNumbers) continue;
      const cell = grid.appendChild(document.createElement("span")); // `el` is too slow for so many
      const isStrong = Number.isFinite(value) && isStrongColour(value / reach);
      if (mask || isStrong) cell.className = mask ? `mask-${mask}` : "strong";
      if (withNumbers)
        cell.textContent = decimals(value, Math.abs(value) < 9.995 ? 2 : Math.abs(value) < 99.95 ? 1 : 0);
      else cell.style.gridArea = `${r + 1}/${c + 1}`;
    }
  return grid;
}

// Matrices share their labels, which are made and measured once.
const madeLabels = new WeakMap();

function labelsOf(tokens) {
  if (!madeLabels.has(tokens))
    madeLabels.set(tokens, {
      element: el("div", {}, tokens.map(tokenLabel)),
      longest: Math.ceil(Math.max(...tokens.map((token) => tokenWidth(token, LABEL_PIXELS)))) + 1,
    });
  return madeLabels.get(tokens);
}

function labels(kind, tokens) {
  const copy = labelsOf(tokens).element.cloneNode(true);
  copy.className = kind;
  return copy;
}

// The area that answers the pointer and the keys.
function readableCells({ title, values, rows, columns, sum, note, whatIf }, [width, height], layers) {
  const cursor = el("div", { class: "cursor", hidden: "" });
  const sizes = [values.length, values[0].length];
  const holdsPin = () => cursor.classList.contains("pinned");
  let at = [0, 0];

  function unpin() {
    cursor.classList.remove("pinned");
    cursor.hidden = true;
  }

  function show(place, pinned) {
    if (pinned) clearReadout();
    else if (isPinned()) return;
    at = place.map((index, axis) => Math.max(0, Math.min(index, sizes[axis] - 1)));
    const [r, c] = at;
    cursor.hidden = false;
    cursor.classList.toggle("pinned", pinned);
    cursor.style.translate = `${c * width}px ${r * height}px`;
    const value = digits(values[r][c]);
    const cell = `${tokenName(rows[r])}, ${columns ? tokenName(columns[c]) : t("dimension", c)}`;
    const headline = [whatIf && el("mark", {}, t("what-if")), subscripted(title), ` [${cell}] = ${value}`];
    // A sum ends in the cell's own value, which the model worked out with more digits.
    const terms = sum?.(r, c);
    const detail = terms ? [`${terms} ≈ `, el("b", {}, value)] : note?.(r, c);
    if (pinned) pin(cursor, headline, detail, unpin);
    else say(cursor, headline, detail);
  }

  function placeOf(event) {
    const box = event.currentTarget.getBoundingClientRect();
    return [Math.floor((event.clientY - box.top) / height), Math.floor((event.clientX - box.left) / width)];
  }

  const toggle = (place) => (holdsPin() && String(place) === String(at) ? clearReadout() : show(place, true));

  function onkeydown(event) {
    if (event.key in ARROWS) {
      show(
        ARROWS[event.key].map((change, axis) => at[axis] + change),
        true,
      );
      cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
    } else if (event.key === "Enter" || event.key === " ") toggle(at);
    else return;
    event.preventDefault();
  }

  function onfocus(event) {
    if (!event.currentTarget.matches(":focus-visible") || holdsPin()) return;
    clearReadout();
    show(at, false);
  }

  const leave = () => holdsPin() || unpin();
  const attributes = {
    class: "cells",
    tabindex: 0,
    role: "application",
    "aria-label": `${title.replaceAll("_", " ")}. ${t("keys-hint")}`,
    onpointermove: (event) => show(placeOf(event), false),
    onclick: (event) => toggle(placeOf(event)),
    onpointerleave: leave,
    onblur: leave,
    onfocus,
    onkeydown,
  };
  return el("div", attributes, layers, cursor);
}

// `rows` and `columns` are tokens; without `columns`, the columns are a vector's dimensions.
// For a row and a column, `sum` gives the arithmetic behind the cell, `note` words about it where
// there is no sum, and `maskAt` the mask that covers it.
export function matrix(options) {
  const { name, title, values, rows, columns, isWeight, width = 204, whatIf } = options;
  const [height, length] = [values.length, values[0].length];
  const withNumbers = Boolean(columns) && length <= MAX_NUMBERED_COLUMNS && !options.small;
  const cellWidth = columns ? (withNumbers ? 40 : 17) : Math.min(width / length, 17);
  const cellHeight = withNumbers ? 26 : 17;
  const reach = isWeight ? 1 : (options.reach ?? reachOf(values));
  const cells = readableCells(
    options,
    [cellWidth, cellHeight],
    [heatMap(values, reach, isWeight), columns && overlay(options, reach, withNumbers)],
  );
  const stops = (isWeight ? [0, 1] : [-1, 0, 1]).map((share) => cssColour(share, isWeight));
  const key = el(
    "div",
    { class: "key" },
    digits(isWeight ? 0 : -reach),
    el("i", { style: `background:linear-gradient(90deg,${stops})` }),
    digits(reach),
  );
  const labelSizes = `--longest-row:${labelsOf(rows).longest}px;${columns ? `--longest-column:${labelsOf(columns).longest}px` : ""}`;
  return el(
    "figure",
    {
      class: classes({ matrix: true, "what-if": whatIf }),
      "data-name": name,
      style: `--w:${cellWidth}px;--h:${cellHeight}px;--rows:${height};--columns:${length}`,
    },
    el(
      "figcaption",
      {},
      whatIf && el("mark", {}, t("what-if")),
      subscripted(title),
      el("small", {}, `${height} × ${length}`),
    ),
    el(
      "div",
      { class: "scrolls" },
      el(
        "div",
        { class: "frame", style: labelSizes },
        el("div", { class: "corner" }),
        columns ? labels("column-labels", columns) : el("div"),
        labels("row-labels", rows),
        cells,
      ),
    ),
    key,
  );
}
