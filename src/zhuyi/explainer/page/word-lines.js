// Attention as lines between two lists of words: in two rows if they fit, or else in two columns.
import { classes, el, svg } from "./dom.js";
import { mean, percent, total } from "./numbers.js";
import { current, t } from "./state.js";
import { tokenLabel, tokenWidth } from "./tokens.js";

const FAINTEST_LINE = 0.04;
const WORD_PIXELS = 17;
const ROW_HEIGHT = 28;
const SMALLEST_TYPE = 0.72; // of the full size, before two rows become two columns

// The room that a word needs at full size, in pixels, with space for a percentage above it.
const widthOf = (word) => Math.max(38, tokenWidth(word, WORD_PIXELS) + 14);

const isSpecial = ({ kind }) => kind === "prefix" || kind === "end";

// Where each word's middle lies along its list, from 0 to 100.
function middles(sizes) {
  const whole = total(sizes);
  return sizes.map((size, index) => (100 * (total(sizes.slice(0, index)) + size / 2)) / whole);
}

// `weights[query][key]`. Pointing at a query shows its lines alone; `choose` is called on a click.
// `upright` asks for columns even where rows would fit.
export function wordLines({ id, queries, keys, weights, titles, chosen = -1, choose, upright }) {
  const room = upright ? 0 : document.body.clientWidth - 60; // asking forces a layout
  const needed = Math.max(...[queries, keys].map((words) => total(words.map(widthOf))));
  const inRows = needed * SMALLEST_TYPE <= room;
  const [from, to] = [queries, keys].map((words) => middles(words.map(inRows ? widthOf : () => 1)));
  const curve = (q, k) =>
    inRows
      ? `M${from[q]} 100C${from[q]} 50 ${to[k]} 50 ${to[k]} 0`
      : `M0 ${from[q]}C50 ${from[q]} 50 ${to[k]} 100 ${to[k]}`;
  // Much attention often rests on a prefix or on the end token. Those lines are grey, and the
  // others are drawn in proportion to the heaviest among them.
  const heaviest = Math.max(
    FAINTEST_LINE,
    ...weights.flatMap((row) => row.filter((_, k) => !isSpecial(keys[k]))),
  );
  function line(weight, q, k) {
    const strength = isSpecial(keys[k]) ? weight : weight / heaviest;
    const look = {
      class: classes({ special: isSpecial(keys[k]) }),
      "stroke-opacity": strength,
      "stroke-width": 1 + 5 * strength,
    };
    return strength > FAINTEST_LINE && svg("path", { d: curve(q, k), ...look });
  }
  const bundles = weights.map((row, q) =>
    svg(
      "g",
      {},
      row.map((weight, k) => line(weight, q, k)),
    ),
  );
  const shares = keys.map(() => el("small"));

  function highlight(query) {
    for (const [q, bundle] of bundles.entries()) bundle.classList.toggle("dim", query >= 0 && q !== query);
    for (const [k, share] of shares.entries())
      share.textContent = weights[query]?.[k] >= 0.01 ? percent(weights[query][k]) : "";
  }

  const look = (word) => ({
    class: classes({ word: true, special: isSpecial(word) }),
    style: `flex-grow:${inRows ? widthOf(word) : 1}`,
  });
  const buttons = queries.map((word, q) => {
    const attributes = {
      ...look(word),
      id: `${id}-${q}`,
      "aria-pressed": choose && q === chosen,
      onpointerenter: () => highlight(q),
      onfocus: () => highlight(q),
      onpointerleave: () => highlight(chosen),
      onblur: () => highlight(chosen),
      onclick: () => (choose ? choose(q === chosen ? -1 : q) : highlight(q)),
    };
    return el("button", attributes, tokenLabel(word));
  });
  highlight(chosen);
  const size = inRows
    ? `--width:${Math.max(1.7 * needed, 420)}px;font-size:${WORD_PIXELS * Math.min(1, room / needed)}px`
    : `--height:${ROW_HEIGHT * Math.max(queries.length, keys.length)}px`;
  return el(
    "div",
    { id, class: `word-lines ${inRows ? "in-rows" : "in-columns"}`, style: size },
    el("small", { class: "queries-title" }, titles[0]),
    el("div", { class: "queries" }, buttons),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, bundles),
    el("small", { class: "keys-title" }, titles[1]),
    el(
      "div",
      { class: "keys" },
      keys.map((word, k) => el("span", look(word), tokenLabel(word), shares[k])),
    ),
  );
}

// Cross-attention by word: the mean over a target word's tokens, of the sum over a source word's.
export function translationLines(tokenWeights, more) {
  const { source_words: keys, target_words: queries } = current();
  const weights = queries.map((query) =>
    keys.map((key) => mean(query.tokens.map((q) => total(key.tokens.map((k) => tokenWeights[q][k]))))),
  );
  return wordLines({ queries, keys, weights, titles: [t("lines-translation"), t("lines-source")], ...more });
}
