// Matrices straight from the trace, for the sentence and the attention block in view.
import { facts, isRemoved, rowsOf } from "./data.js";
import { prose } from "./dom.js";
import { matrix } from "./matrix.js";
import { isRecurrent, stackOf, state, t } from "./state.js";
import { batchLength, paddedTokens, positionLegend, realTokens } from "./tokens.js";

export function pathOf(kind, layer) {
  const attention = kind === "cross" ? "cross_attention" : "self_attention";
  return `${stackOf(kind)}.${layer}.${isRecurrent(kind) ? "ssru" : attention}`;
}

export const keyStackOf = (kind) => (kind === "decoder" ? "decoder" : "encoder");

export const valuesOf = (name, head = state.head) => rowsOf(name, state.sentence, head);

export const tracedMatrix = (name, title, rows, more = {}) =>
  matrix({ name, title, rows, values: valuesOf(name), ...more });

export const blockInView = () => ({
  path: pathOf(state.kind, state.layer),
  queries: paddedTokens(stackOf(state.kind)),
  keys: paddedTokens(keyStackOf(state.kind)),
});

// One head's weights, without the padding.
export function realWeights(kind, layer, head) {
  const [rows, columns] = [stackOf(kind), keyStackOf(kind)].map((stack) => realTokens(stack).length);
  return valuesOf(`${pathOf(kind, layer)}.weights`, head)
    .slice(0, rows)
    .map((row) => row.slice(0, columns));
}

export function paddingNote(...stacks) {
  const isCut = stacks.some((stack) => paddedTokens(stack).length < batchLength(stack));
  return isCut && prose(t("padding-cut", facts.padding_shown), "aside");
}

// What the reader must know before reading this block's matrices.
export function blockNotes() {
  const stack = stackOf(state.kind);
  const head = `${state.kind}-layer-${state.layer + 1}-head-${facts.heads[state.head] + 1}`;
  return [
    stack === "decoder" && positionLegend(),
    isRemoved(`${stack}-layer-${state.layer + 1}`) && prose(t("layer-removed"), "warning"),
    isRemoved(head) && prose(t("head-removed"), "warning"),
  ];
}
