// What the reader has chosen. It is kept in the address, for Back, a reload and links.
import { writeAddress } from "./address.js";
import { CHINESE } from "./chinese.js";
import { facts } from "./data.js";
import { ENGLISH } from "./english.js";

export const DEFAULTS = {
  view: "answer",
  language: navigator.language.startsWith("zh") ? "zh" : "en",
  theme: matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light",
  typed: "", // on a live page, the sentence
  pair: "", // its languages, as "zh en"
  translation: "", // and its translation, if that isn't the plain search's
  sentence: 0,
  kind: "encoder", // which attention: encoder, decoder or cross
  layer: 0,
  head: 0, // a place in facts.heads
  off: [], // the what-if switches of one head that are off
  without: [], // the parts of the model that are taken away
  lines: -1, // the layer whose attention is drawn between the words; -1 for the clearest
  word: -1, // the chosen word of the translation
  token: 0, // the position whose prediction is open
  stack: "encoder",
  position: 1,
  shift: 2,
  step: 0,
  snapshot: 0,
};
const PADDED_VIEWS = ["positions", "attention", "heads"];

export const state = { ...DEFAULTS };

export const views = () =>
  ["answer", "experiments", "history", "model", ...PADDED_VIEWS, "prediction", "decoding"].filter(
    (view) => view !== "history" || facts.history,
  );

// The added example is only there to show padding.
export const isOffered = (sentence) => !sentence.added || PADDED_VIEWS.includes(state.view);

export const current = () => facts.sentences[state.sentence];

// The search may take more steps than its winner has tokens.
export const lastStep = () => Math.max(current().target_ids.length, current().tree?.length ?? 0);

export const linesLayer = () => (state.lines < 0 ? current().clearest_layer : state.lines);

export const stackOf = (kind) => (kind === "encoder" ? "encoder" : "decoder");

export const isRecurrent = (kind) => kind === "decoder" && facts.config.ssru;

export const kindName = (kind) => t(isRecurrent(kind) ? "kind-ssru" : `kind-${kind}`);

export function t(key, ...values) {
  const text = (state.language === "zh" ? CHINESE : ENGLISH)[key];
  return text.replace(/\{(\d)\}/g, (_, index) => values[index]);
}

// Chinese puts no space between sentences.
export const joinSentences = (...texts) => texts.filter(Boolean).join(state.language === "zh" ? "" : " ");

// An address may be edited, or come from another page, so every choice is checked.
export function settle() {
  const allow = (key, values, fallback = values[0]) => {
    if (!values.includes(state[key])) state[key] = fallback;
  };
  const clamp = (key, last) => {
    state[key] = Math.max(0, Math.min(state[key], last));
  };
  allow("view", views());
  allow("language", ["en", "zh"]);
  allow("theme", ["light", "dark"]);
  if (!facts.sentences.length) return; // a live page that has yet to get one
  allow("kind", ["encoder", "decoder", "cross"]);
  allow("stack", ["encoder", "decoder"]);
  if (!current() || !isOffered(current())) state.sentence = 0;
  const layers = facts.layers[stackOf(state.kind)];
  allow("layer", layers, layers.findLast((layer) => layer < state.layer) ?? layers[0]);
  allow("lines", [-1, ...facts.layers.decoder]);
  allow("word", [-1, ...current().target_words.keys()]);
  clamp("head", facts.heads.length - 1);
  clamp("token", current().target_ids.length - 1);
  clamp("step", lastStep());
  clamp("snapshot", (facts.history?.snapshots.length ?? 1) - 1);
  const known = facts.parts.filter((part) => state.without.includes(part));
  state.without = facts.live ? known : known.slice(0, 1);
}

export const keepAddress = (isNewEntry) => writeAddress(state, DEFAULTS, isNewEntry);

// `anchor` is the id of an element to scroll to, which also gets the focus.
export function update(changes, anchor) {
  const movesOn = ["view", "typed", "pair"].some((key) => key in changes && changes[key] !== state[key]);
  Object.assign(state, changes);
  settle();
  keepAddress(movesOn);
  redraw({ anchor });
}

export const redraw = (detail) => document.dispatchEvent(new CustomEvent("render", { detail }));
