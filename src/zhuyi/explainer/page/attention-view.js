// View 3: one head's attention in five steps.
import { blockInView, tracedMatrix } from "./blocks.js";
import { config, rowsOf, traced } from "./data.js";
import { digits, el, formula, section, sideBySide, total } from "./dom.js";
import { matrix } from "./matrix.js";
import { blockPickers, state, t, update } from "./state.js";

const isOn = (name) => !state.off.includes(name);
const factor = (value) => (value < 0 ? `(${digits(value)})` : digits(value));

function sumOfProducts(left, right) {
  const terms = left.map((value, index) => `${factor(value)}×${factor(right[index])}`);
  return `${terms.join(" + ")} ≈ ${digits(total(left.map((value, index) => value * right[index])))}`;
}

function softmax(scores) {
  const largest = Math.max(...scores);
  const powers = scores.map((score) => Math.exp(score - largest));
  return powers.map((power) => power / total(powers));
}

// The model's own numbers, unless a switch is off: then the later steps are computed here.
function stepsOf({ path, queries, keys }) {
  const read = (name) => rowsOf(`${path}.${name}`, state.sentence, state.head);
  const hidden = (row, column) => {
    if (keys[column].pad && isOn("key")) return "key";
    return state.kind === "decoder" && column > row && isOn("causal") ? "causal" : undefined;
  };
  const maskAt = (row, column) => (queries[row].pad && isOn("query") ? "query" : hidden(row, column));
  const [q, k, v, scores] = ["q", "k", "v", "scores"].map(read);
  const scaled = isOn("scale") ? read("scaled") : scores;
  const bias = traced(`${path}.bias`) ? read("bias") : null;
  const masked = scaled.map((row, r) =>
    row.map((score, c) => (hidden(r, c) ? -Infinity : score + (bias?.[r][c] ?? 0))),
  );
  const whatIf = state.off.length > 0;
  const weights = whatIf
    ? masked.map((row, r) => softmax(row).map((weight) => (maskAt(r, 0) === "query" ? 0 : weight)))
    : read("weights");
  const out = whatIf
    ? weights.map((row) => v[0].map((_, d) => total(row.map((weight, key) => weight * v[key][d]))))
    : read("heads");
  return { q, k, v, scores, scaled, bias, masked, weights, out, hidden, maskAt, whatIf };
}

function whatIfSwitch(name) {
  const onchange = () =>
    update({ off: isOn(name) ? [...state.off, name] : state.off.filter((each) => each !== name) });
  return el(
    "label",
    { class: "switch" },
    el("input", { id: `switch-${name}`, type: "checkbox", checked: isOn(name) ? "" : undefined, onchange }),
    name !== "scale" && el("i", { class: `mask-${name}` }),
    el("span", {}, el("b", {}, t(`switch-${name}`)), " ", t(`switch-${name}-why`)),
  );
}

function whyWeight({ masked, maskAt }, row, column) {
  const mask = maskAt(row, column);
  if (mask) return `${t(`switch-${mask}`)} ${t(`switch-${mask}-why`)}`;
  const terms = masked[row].filter(Number.isFinite).map((score) => `exp(${digits(score)})`);
  return `exp(${digits(masked[row][column])}) ÷ (${terms.join(" + ")}) ≈ ${digits(softmax(masked[row])[column])}`;
}

export function attentionView() {
  const block = blockInView();
  const { path, queries, keys } = block;
  const steps = stepsOf(block);
  const { q, k, v, scores, scaled, bias, masked, weights, out, whatIf } = steps;
  const grid = (name, values, more) =>
    matrix({ name: `${path}.${name}`, title: t(name), values, rows: queries, columns: keys, ...more });
  const reach = Math.max(...scores.map((row) => Math.max(...row.map(Math.abs)))) || 1;
  const root = `√${config.d_k}`;
  const masks = state.kind === "decoder" ? ["key", "causal", "query"] : ["key", "query"];
  const whyScaled = (r, c) =>
    isOn("scale")
      ? `${digits(scores[r][c])} ÷ ${root} ≈ ${digits(scores[r][c] / Math.sqrt(config.d_k))}`
      : "";
  return [
    blockPickers(),
    el("p", { class: "lead" }, t(`about-${state.kind}`)),
    section(
      t("step-1"),
      `${t(state.kind === "cross" ? "step-1-cross" : "step-1-self")} ${config.norm === "pre" ? t("normed-first") : ""}`,
      sideBySide(
        tracedMatrix(`${path}.input`, "X", queries, { width: 380 }),
        state.kind === "cross" && tracedMatrix("encoder.output", t("encoder-output"), keys, { width: 380 }),
      ),
    ),
    section(
      t("step-2"),
      t("step-2-intro", config.d_k),
      formula(
        state.kind === "cross"
          ? "Q = X·W_Q     K = M·W_K     V = M·W_V"
          : "Q = X·W_Q     K = X·W_K     V = X·W_V",
      ),
      sideBySide(
        tracedMatrix(`${path}.q`, t("q"), queries),
        tracedMatrix(`${path}.k`, t("k"), keys),
        tracedMatrix(`${path}.v`, t("v"), keys),
      ),
    ),
    section(
      t("step-3"),
      `${t("step-3-intro")} ${config.scale_scores ? "" : t("no-scaling")}`,
      formula(config.scale_scores ? `Q·Kᵀ ÷ ${root}` : "Q·Kᵀ"),
      config.scale_scores && whatIfSwitch("scale"),
      sideBySide(
        grid("scores", scores, { reach, why: (r, c) => `q·k = ${sumOfProducts(q[r], k[c])}` }),
        config.scale_scores && grid("scaled", scaled, { reach, why: whyScaled, whatIf: !isOn("scale") }),
        bias && "+",
        bias && grid("bias", bias),
      ),
    ),
    section(
      t("step-4"),
      t("step-4-intro"),
      masks.map(whatIfSwitch),
      whatIf && el("p", { class: "lead" }, el("mark", {}, t("what-if")), t("what-if-note")),
      sideBySide(
        grid("masked", masked, { maskAt: steps.hidden, whatIf }),
        grid("weights", weights, {
          isWeight: true,
          maskAt: steps.maskAt,
          why: (r, c) => whyWeight(steps, r, c),
          whatIf,
        }),
      ),
    ),
    section(
      t("step-5"),
      t("step-5-intro"),
      sideBySide(
        grid("weights", weights, {
          isWeight: true,
          maskAt: steps.maskAt,
          small: true,
          whatIf,
        }),
        "×",
        tracedMatrix(`${path}.v`, t("v"), keys, { width: 200 }),
        "=",
        matrix({
          name: `${path}.heads`,
          title: t("head-output"),
          values: out,
          rows: queries,
          width: 200,
          whatIf,
          why: (r, d) =>
            sumOfProducts(
              weights[r],
              v.map((row) => row[d]),
            ),
        }),
      ),
    ),
  ];
}
