// The SSRU that some decoders have in place of self-attention: its gate, its state and its output.
import { term } from "./arithmetic.js";
import { tracedMatrix, valuesOf } from "./blocks.js";
import { config } from "./data.js";
import { formula, prose, section, sideBySide } from "./dom.js";
import { t } from "./state.js";

export function recurrentSteps({ path, queries }) {
  const show = (name, more) =>
    tracedMatrix(`${path}.${name}`, t(`ssru-${name}`), queries, { width: 260, ...more });
  const [gate, candidate, kept] = ["gate", "candidate", "state"].map((name) => valuesOf(`${path}.${name}`));
  const sum = (row, column) => {
    const [f, before, added] = [gate[row], kept[row - 1], candidate[row]].map((each) =>
      term(each?.[column] ?? 0),
    );
    return `${f}×(${before}) + (1 − ${f})×(${added})`;
  };
  return [
    prose(t("about-ssru"), "lead"),
    section(
      "step-1",
      t("ssru-gate-title"),
      t("ssru-gate-intro"),
      formula(`f = sigmoid(X·W_f${config.biases ? " + b_f" : ""})`),
      sideBySide(show("input"), "→", show("gate", { isWeight: true })),
    ),
    section(
      "step-2",
      t("ssru-state-title"),
      t("ssru-state-intro"),
      formula("c_t = f ⊙ c_before + (1 − f) ⊙ X·W", `${t("output")} = ReLU(c)`),
      sideBySide(show("candidate"), "→", show("state", { sum }), "→", show("output")),
    ),
  ];
}
