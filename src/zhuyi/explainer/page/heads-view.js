// All heads, every layer at a glance, and the rest of the layer.
import { sumOfCells } from "./arithmetic.js";
import { blockInView, blockNotes, keyStackOf, realWeights, tracedMatrix, valuesOf } from "./blocks.js";
import { blockPickers } from "./controls.js";
import { config, facts } from "./data.js";
import { el, formula, prose, section, sideBySide } from "./dom.js";
import { heatMap, matrix } from "./matrix.js";
import { recurrentSteps } from "./recurrent-view.js";
import { isRecurrent, joinSentences, stackOf, state, t, update } from "./state.js";
import { realTokens } from "./tokens.js";
import { wordLines } from "./word-lines.js";

const ACTIVATIONS = { relu: "ReLU", gelu: "GELU", gelu_tanh: "GELU", swish: "Swish" };

const plusBias = (name) => (config.biases ? ` + b_${name}` : "");

const perHead = (name) => facts.heads.map((_, head) => valuesOf(name, head));

function allHeads({ path, queries, keys }) {
  const maps = perHead(`${path}.weights`).map((values, head) =>
    matrix({
      name: `${path}.weights-${head}`,
      title: t("head-n", facts.heads[head] + 1),
      values,
      rows: queries,
      columns: keys,
      isWeight: true,
      small: true,
    }),
  );
  return section("all-heads", t("heads-title"), t("heads-intro", config.heads), sideBySide(maps));
}

function overview() {
  const rows = facts.layers[stackOf(state.kind)].map((layer) => {
    const cells = facts.heads.map((number, head) => {
      const attributes = {
        id: `overview-${layer}-${head}`,
        "aria-label": `${t("layer-n", layer + 1)}, ${t("head-n", number + 1)}`,
        "aria-pressed": layer === state.layer && head === state.head,
        onclick: () => update({ layer, head }),
      };
      return el("td", {}, el("button", attributes, heatMap(realWeights(state.kind, layer, head), 1, true)));
    });
    return el("tr", {}, el("th", {}, t("layer-n", layer + 1)), cells);
  });
  const heading = facts.heads.map((number) => el("th", {}, t("head-n", number + 1)));
  const lines = wordLines({
    id: "line",
    queries: realTokens(stackOf(state.kind)),
    keys: realTokens(keyStackOf(state.kind)),
    weights: realWeights(state.kind, state.layer, state.head),
    titles: [t("lines-queries"), t("lines-keys")],
    upright: true,
  });
  return section(
    "overview",
    t("overview-title"),
    t("overview-intro"),
    sideBySide(
      el(
        "div",
        { class: "scrolls" },
        el("table", { class: "overview" }, el("tr", {}, el("td"), heading), rows),
      ),
      el("div", { class: "panel" }, lines),
    ),
    prose(t("caveat"), "aside caveat"),
  );
}

function joinedHeads({ path, queries }) {
  const outputs = perHead(`${path}.heads`);
  const joined = matrix({
    name: `${path}.joined`,
    title: t("joined"),
    values: queries.map((_, row) => outputs.flatMap((head) => head[row])),
    rows: queries,
    width: 300,
    note: (_, column) => t("head-n", facts.heads[Math.floor(column / config.d_v)] + 1),
  });
  return section(
    "joined",
    t("joined-title"),
    joinSentences(t("joined-intro"), facts.heads.length < config.heads && t("some-heads")),
    formula(`Concat(head_1 … head_h)·W_O${plusBias("O")}`),
    sideBySide(
      joined,
      `· W_O${plusBias("O")} =`,
      tracedMatrix(`${path}.output`, t("output"), queries, { width: 300 }),
    ),
  );
}

function residual(id, path, rows) {
  const show = (name, title, more) => tracedMatrix(`${path}.${name}`, title, rows, { width: 200, ...more });
  const sum = sumOfCells(valuesOf(`${path}.residual`), valuesOf(`${path}.output`));
  const normLast = config.norm === "post";
  return section(
    id,
    t(id, t(normLast ? "add-norm" : "add")),
    t(`residual-${config.norm}`),
    formula(normLast ? "Norm(x + Sublayer(x))" : "x + Sublayer(Norm(x))"),
    sideBySide(
      [show("residual", "x"), "+", show("output", t("output")), "=", show("sum", t("sum"), { sum })],
      normLast && ["→", show("normed", t("normed"))],
    ),
  );
}

function feedForward(path, rows) {
  const x = config.norm === "pre" ? "Norm(x)" : "x";
  const bent = `${ACTIVATIONS[config.activation]}(${x}·W_1${plusBias(1)})`;
  return section(
    "feed-forward",
    t("feed-forward"),
    t("feed-forward-intro", config.d_ff),
    formula(
      `h = ${bent}${config.gated ? ` ⊙ (${x}·W_gate${plusBias("gate")})` : ""}`,
      `${t("output")} = h·W_2${plusBias(2)}`,
    ),
    sideBySide(
      tracedMatrix(`${path}.input`, x, rows, { width: 200 }),
      "→",
      tracedMatrix(`${path}.hidden`, t("hidden"), rows, { width: 220 }),
      "→",
      tracedMatrix(`${path}.output`, t("output"), rows, { width: 200 }),
    ),
  );
}

export function headsView() {
  const block = blockInView();
  const feed = `${stackOf(state.kind)}.${state.layer}.feed_forward`;
  return [
    blockPickers(),
    blockNotes(),
    isRecurrent(state.kind) ? recurrentSteps(block) : [allHeads(block), overview(), joinedHeads(block)],
    residual("attention-residual", block.path, block.queries),
    state.kind === "decoder" && prose(t("cross-comes-between"), "aside"),
    feedForward(feed, block.queries),
    residual("feed-forward-residual", feed, block.queries),
  ];
}
