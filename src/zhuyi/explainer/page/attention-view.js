// One head's attention in five steps.
import { softmaxSum, sumOfCells, sumOfProducts, term } from "./arithmetic.js";
import { blockInView, blockNotes, keyStackOf, paddingNote, tracedMatrix, valuesOf } from "./blocks.js";
import { blockPickers, link } from "./controls.js";
import { config, facts, isRemoved, isTraced } from "./data.js";
import { el, formula, prose, section, sideBySide } from "./dom.js";
import { matrix } from "./matrix.js";
import { added, softmax, total } from "./numbers.js";
import { recurrentSteps } from "./recurrent-view.js";
import { isRecurrent, joinSentences, stackOf, state, t, update } from "./state.js";

// Whether this run has the thing that a switch turns off.
function hasSwitch(name) {
  if (name === "scale") return config.scale_scores && !isRemoved("scaling");
  return name === "causal" ? state.kind === "decoder" && !isRemoved("causal-mask") : true;
}

const isOn = (name) => hasSwitch(name) && !state.off.includes(name);
const isOff = (name) => hasSwitch(name) && state.off.includes(name);

// The model's own numbers, unless a switch is off: then the later steps are computed here.
function stepsOf({ path, queries, keys }) {
  const read = (name) => valuesOf(`${path}.${name}`);
  const hidden = (row, column) => {
    if (keys[column].pad && isOn("key")) return "key";
    return column > row && isOn("causal") ? "causal" : undefined;
  };
  const maskAt = (row, column) => (queries[row].pad && isOn("query") ? "query" : hidden(row, column));
  const [q, k, v, scores] = ["q", "k", "v", "scores"].map(read);
  const scaled = isOff("scale") ? scores : read("scaled");
  const bias = isTraced(`${path}.bias`) && read("bias");
  const biased = bias ? added(scaled, bias) : scaled;
  const masked = biased.map((row, r) => row.map((score, c) => (hidden(r, c) ? -Infinity : score)));
  const whatIf = ["scale", "key", "causal", "query"].some(isOff);
  const weights = whatIf
    ? masked.map((row, r) => softmax(row).map((weight) => (maskAt(r, 0) === "query" ? 0 : weight)))
    : read("weights");
  const out = whatIf
    ? weights.map((row) => v[0].map((_, d) => total(row.map((weight, key) => weight * v[key][d]))))
    : read("heads");
  return { q, k, v, scores, scaled, bias, biased, masked, weights, out, hidden, maskAt, whatIf };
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

function whatIfNote() {
  const parts = [isOff("scale") && "scaling", isOff("causal") && "causal-mask"];
  const without = parts.filter((part) => facts.parts.includes(part));
  return el(
    "p",
    { class: "ways" },
    el("span", {}, el("mark", {}, t("what-if")), t("what-if-note")),
    without.length > 0 && link("open-experiment", t("open-experiment"), { view: "experiments", without }),
  );
}

const maskNote = (maskAt) => (row, column) => {
  const mask = maskAt(row, column);
  return mask && joinSentences(t(`switch-${mask}`), t(`switch-${mask}-why`));
};

const queryByKey = ({ path, queries, keys }, name, values, more) =>
  matrix({ name: `${path}.${name}`, title: t(name), values, rows: queries, columns: keys, ...more });

function inputStep({ path, queries, keys }) {
  const isCross = state.kind === "cross";
  const normFirst = config.norm === "pre";
  return section(
    "step-1",
    t("step-1"),
    joinSentences(t(isCross ? "step-1-cross" : "step-1-self"), normFirst && t("normed-first")),
    sideBySide(
      tracedMatrix(`${path}.input`, normFirst ? "X = Norm(x)" : "X", queries, { width: 380 }),
      isCross && tracedMatrix("encoder.output", t("encoder-output"), keys, { width: 380 }),
    ),
    paddingNote(stackOf(state.kind), keyStackOf(state.kind)),
  );
}

function projectionStep({ path, queries, keys }) {
  const attended = state.kind === "cross" ? "M" : "X";
  const projection = (letter, input) =>
    `${letter} = ${input}·W_${letter}${config.biases ? ` + b_${letter}` : ""}`;
  return section(
    "step-2",
    t("step-2"),
    joinSentences(t("step-2-intro", config.d_k), config.biases && t("step-2-biases")),
    formula(projection("Q", "X"), projection("K", attended), projection("V", attended)),
    sideBySide(
      tracedMatrix(`${path}.q`, t("q"), queries),
      tracedMatrix(`${path}.k`, t("k"), keys),
      tracedMatrix(`${path}.v`, t("v"), keys),
    ),
  );
}

function scoreStep(block, { q, k, scores, scaled, bias, biased }) {
  const reach = Math.max(...scores.map((row) => Math.max(...row.map(Math.abs)))) || 1;
  const division = isOn("scale") ? ` ÷ √${config.d_k}` : "";
  const whatIf = isOff("scale");
  return section(
    "step-3",
    t("step-3"),
    joinSentences(t("step-3-intro"), !hasSwitch("scale") && t("no-scaling"), bias && t("step-3-bias")),
    formula(`Q·Kᵀ${division}${bias ? " + B" : ""}`),
    hasSwitch("scale") && whatIfSwitch("scale"),
    sideBySide(
      queryByKey(block, "scores", scores, { reach, sum: (r, c) => `q·k = ${sumOfProducts(q[r], k[c])}` }),
      hasSwitch("scale") &&
        queryByKey(block, "scaled", scaled, {
          reach,
          whatIf,
          sum: (r, c) => division && `${term(scores[r][c])}${division}`,
        }),
      bias && [
        "+",
        queryByKey(block, "bias", bias),
        "=",
        queryByKey(block, "biased", biased, { whatIf, sum: sumOfCells(scaled, bias) }),
      ],
    ),
  );
}

const weightMatrix = (block, { masked, weights, maskAt, whatIf }, small) =>
  queryByKey(block, "weights", weights, {
    isWeight: true,
    maskAt,
    whatIf,
    small,
    sum: (r, c) => !maskAt(r, c) && softmaxSum(masked[r], c),
    note: maskNote(maskAt),
  });

function softmaxStep(block, steps) {
  const { masked, hidden, whatIf } = steps;
  const hasPadding = [...block.queries, ...block.keys].some((token) => token.pad);
  return section(
    "step-4",
    t("step-4"),
    t("step-4-intro"),
    ["key", "causal", "query"].filter(hasSwitch).map(whatIfSwitch),
    !hasPadding && prose(t(facts.sentences.length > 1 ? "padding-elsewhere" : "no-padding"), "aside"),
    whatIf && whatIfNote(),
    sideBySide(
      queryByKey(block, "masked", masked, { maskAt: hidden, note: maskNote(hidden), whatIf }),
      weightMatrix(block, steps, false),
    ),
  );
}

function mixingStep(block, steps) {
  const { v, weights, out, whatIf } = steps;
  const dimension = (d) => v.map((row) => row[d]);
  return section(
    "step-5",
    t("step-5"),
    t("step-5-intro"),
    sideBySide(
      weightMatrix(block, steps, true),
      "×",
      tracedMatrix(`${block.path}.v`, t("v"), block.keys, { width: 200 }),
      "=",
      matrix({
        name: `${block.path}.heads`,
        title: t("head-output"),
        values: out,
        rows: block.queries,
        width: 200,
        whatIf,
        sum: (r, d) => sumOfProducts(weights[r], dimension(d)),
      }),
    ),
  );
}

export function attentionView() {
  const block = blockInView();
  if (isRecurrent(state.kind)) return [blockPickers(), blockNotes(), recurrentSteps(block)];
  const steps = stepsOf(block);
  return [
    blockPickers(),
    prose(joinSentences(t(`about-${state.kind}`), t("hint")), "lead"),
    blockNotes(),
    [inputStep, projectionStep, scoreStep, softmaxStep, mixingStep].map((step) => step(block, steps)),
  ];
}
