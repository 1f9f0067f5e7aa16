// Matrices straight from the trace, for the sentence and the attention block in view.
import { rowsOf } from "./data.js";
import { matrix } from "./matrix.js";
import { blockOf, stackOf, state, tokensOf } from "./state.js";

export function tracedMatrix(name, title, rows, more = {}) {
  return matrix({ name, title, rows, values: rowsOf(name, state.sentence, state.head), ...more });
}

export function blockInView(kind = state.kind, layer = state.layer) {
  return {
    path: blockOf(kind, layer),
    queries: tokensOf(stackOf(kind)),
    keys: tokensOf(kind === "decoder" ? "decoder" : "encoder"),
  };
}

// One head's weights, without the padding.
export function realWeights(kind, layer, head) {
  const { path, queries, keys } = blockInView(kind, layer);
  const rows = rowsOf(`${path}.weights`, state.sentence, head).filter((_, row) => !queries[row].pad);
  return rows.map((row) => row.filter((_, column) => !keys[column].pad));
}
