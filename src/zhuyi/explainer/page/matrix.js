// A matrix as a heat map. Point at a cell, or move to it with the arrow keys, to read it.
import { colourOf, cssColour, inkOn } from "./colours.js";
import { digits, el, say } from "./dom.js";
import { t } from "./state.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export function heatMap(values, reach, isWeight) {
  const canvas = el("canvas", { width: values[0].length, height: values.length });
  const image = new ImageData(canvas.width, canvas.height);
  const palette = Array.from(
    { length: 201 },
    (_, index) => new Uint8ClampedArray([...colourOf(index / 100 - 1, isWeight), 255]),
  );
  const colours = palette.map((bytes) => new Uint32Array(bytes.buffer)[0]);
  const pixels = new Uint32Array(image.data.buffer);
  let at = 0;
  for (const row of values)
    for (const value of row)
      pixels[at++] =
        colours[value === -Infinity ? 100 : Math.round(100 + 100 * Math.max(-1, Math.min(1, value / reach)))];
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// The colours span all but the largest few values, so that an outlier doesn't wash out the rest.
function reachOf(values) {
  const stride = Math.ceil((values.length * values[0].length) / 2000) | 1;
  const sizes = values.flatMap((row, index) =>
    row.filter((value, column) => (index + column) % stride === 0 && Number.isFinite(value)),
  );
  return Float32Array.from(sizes, Math.abs).sort()[Math.floor(sizes.length * 0.995)] || 1;
}

const labels = (kind, tokens) =>
  el(
    "div",
    { class: kind },
    tokens.map((token) =>
      el("span", { class: token.pad ? "pad" : undefined, title: token.text }, token.text),
    ),
  );

// Numbers and mask patterns lie over the colours, where the cells are large enough.
function overlay({ values, maskAt }, reach, withNumbers) {
  const cells = values.flatMap((row, r) =>
    row.map((value, c) => {
      const mask = maskAt?.(r, c);
      if (!mask && !withNumbers) return null;
      const text = !withNumbers
        ? ""
        : value === -Infinity
          ? "−∞"
          : value.toFixed(Math.abs(value) < 9.995 ? 2 : 0).replace("-", "−");
      const style = `grid-area:${r + 1}/${c + 1};color:${inkOn(value === -Infinity ? 0 : value / reach)}`;
      return el("span", { class: mask && `mask-${mask}`, style }, text);
    }),
  );
  return el("div", { class: "overlay", "aria-hidden": true }, cells);
}

// `rows` and `columns` are tokens; without `columns`, the columns are a vector's dimensions.
// `why(row, column)` gives the arithmetic behind a cell, and `maskAt` the mask that covers it.
export function matrix(options) {
  const { name, title, values, rows, columns, isWeight, why, width = 240, whatIf } = options;
  const [height, length] = [values.length, values[0].length];
  const withNumbers = Boolean(columns) && length <= 16 && !options.small;
  const cellWidth = columns ? (withNumbers ? 40 : 17) : Math.min(width / length, 17);
  const cellHeight = withNumbers ? 26 : 17;
  const reach = isWeight ? 1 : (options.reach ?? reachOf(values));
  const cursor = el("div", { class: "cursor", hidden: "" });
  let at = [0, 0];

  function point(row, column) {
    at = [Math.max(0, Math.min(row, height - 1)), Math.max(0, Math.min(column, length - 1))];
    const [r, c] = at;
    cursor.hidden = false;
    cursor.style.translate = `${c * cellWidth}px ${r * cellHeight}px`;
    const place = `${rows[r].text}, ${columns ? columns[c].text : t("dimension", c)}`;
    say(`${whatIf ? `${t("what-if")}: ` : ""}${title} [${place}] = ${digits(values[r][c])}`, why?.(r, c));
  }

  function follow(event) {
    const box = event.currentTarget.getBoundingClientRect();
    point(
      Math.floor((event.clientY - box.top) / cellHeight),
      Math.floor((event.clientX - box.left) / cellWidth),
    );
  }

  function move(event) {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    point(...ARROWS[event.key].map((change, axis) => at[axis] + change));
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  const hide = () => cursor.setAttribute("hidden", "");
  const cells = el(
    "div",
    {
      class: "cells",
      tabindex: 0,
      role: "application",
      "aria-label": `${title}. ${t("keys-hint")}`,
      onpointermove: follow,
      onpointerdown: follow,
      onpointerleave: hide,
      onblur: hide,
      onfocus: () => point(...at),
      onkeydown: move,
    },
    heatMap(values, reach, isWeight),
    columns && overlay(options, reach, withNumbers),
    cursor,
  );
  const stops = (isWeight ? [0, 1] : [-1, 0, 1]).map((share) => cssColour(share, isWeight));
  const key = el(
    "div",
    { class: "key" },
    digits(isWeight ? 0 : -reach),
    el("i", { style: `background:linear-gradient(90deg,${stops})` }),
    digits(reach),
  );
  return el(
    "figure",
    {
      class: whatIf ? "matrix what-if" : "matrix",
      "data-name": name,
      style: `--w:${cellWidth}px;--h:${cellHeight}px;--rows:${height};--columns:${length}`,
    },
    el(
      "figcaption",
      {},
      whatIf && el("mark", {}, t("what-if")),
      title,
      el("small", {}, `${height} × ${length}`),
    ),
    el(
      "div",
      { class: "frame" },
      el("div"),
      columns ? labels("column-labels", columns) : el("div"),
      labels("row-labels", rows),
      cells,
      el("div"),
      key,
    ),
  );
}
