// What the reader has chosen, and the controls that change it.
import { CHINESE } from "./chinese.js";
import { facts } from "./data.js";
import { el, range } from "./dom.js";
import { ENGLISH } from "./english.js";

export const state = {
  language: navigator.language.startsWith("zh") ? "zh" : "en",
  dark: matchMedia("(prefers-color-scheme: dark)").matches,
  view: "model",
  sentence: 0,
  kind: "encoder", // which attention: encoder, decoder or cross
  layer: facts.layers.encoder[0],
  head: 0, // a place in facts.heads
  stack: "encoder",
  position: 1,
  shift: 2,
  off: [], // the what-if switches that are off
  step: 0,
  playing: false,
};

export const stackOf = (kind) => (kind === "encoder" ? "encoder" : "decoder");
export const blockOf = (kind, layer) =>
  `${stackOf(kind)}.${layer}.${kind === "cross" ? "cross" : "self"}_attention`;
export const current = () => facts.sentences[state.sentence];

// `anchor` is the id of an element to scroll to.
export function update(changes, anchor) {
  const movesOn = ["view", "sentence", "kind", "layer", "head"].some((key) => key in changes);
  Object.assign(state, movesOn ? { off: [], playing: false } : {}, changes);
  const layers = facts.layers[stackOf(state.kind)];
  if (!layers.includes(state.layer)) state.layer = layers.at(-1);
  document.dispatchEvent(new CustomEvent("render", { detail: anchor }));
}

export function t(key, ...values) {
  const text = (state.language === "zh" ? CHINESE : ENGLISH)[key];
  return text.replace(/\{(\d)\}/g, (_, index) => values[index]);
}

// A stack's input tokens in the padded batch. The decoder reads the target shifted right.
export function tokensOf(stack, sentence = current()) {
  const side = stack === "encoder" ? "source_tokens" : "target_tokens";
  const real = stack === "encoder" ? sentence[side] : [t("start"), ...sentence[side].slice(0, -1)];
  const size = Math.max(...facts.sentences.map((each) => each[side].length));
  return range(size).map((index) => ({ text: real[index] ?? t("pad"), pad: index >= real.length }));
}

export function picker(key, options) {
  const buttons = options.map(([value, text]) =>
    el(
      "button",
      {
        id: `${key}-${value}`,
        "aria-pressed": state[key] === value,
        onclick: () => update({ [key]: value }),
      },
      text,
    ),
  );
  return el("div", { class: "picker", role: "group", "aria-label": t(key) }, el("span", {}, t(key)), buttons);
}

// The slider itself stays in place while `redraw` runs, so that it can be dragged.
export function slider(key, label, most, redraw) {
  state[key] = Math.min(state[key], most);
  const shown = el("output", {}, state[key]);
  const oninput = (event) => {
    state[key] = event.target.valueAsNumber;
    shown.textContent = state[key];
    redraw();
  };
  return el(
    "label",
    { class: "picker" },
    el("span", {}, label),
    el("input", { id: key, type: "range", min: 0, max: most, value: state[key], oninput }),
    shown,
  );
}

export function blockPickers() {
  return el(
    "div",
    { class: "controls" },
    picker(
      "kind",
      ["encoder", "decoder", "cross"].map((kind) => [kind, t(`kind-${kind}`)]),
    ),
    picker(
      "layer",
      facts.layers[stackOf(state.kind)].map((layer) => [layer, layer + 1]),
    ),
    picker(
      "head",
      facts.heads.map((head, place) => [place, head + 1]),
    ),
  );
}
