// View 4: all heads, the rest of the layer, and every layer at a glance.
import { blockInView, realWeights, tracedMatrix } from "./blocks.js";
import { config, facts, rowsOf } from "./data.js";
import { digits, el, formula, say, section, sideBySide, svg } from "./dom.js";
import { heatMap, matrix } from "./matrix.js";
import { blockPickers, current, stackOf, state, t, update } from "./state.js";

function overview() {
  const lines = facts.layers[stackOf(state.kind)].map((layer) => {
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
  const heading = el(
    "tr",
    {},
    el("td"),
    facts.heads.map((number) => el("th", {}, t("head-n", number + 1))),
  );
  return el("div", { class: "scrolls" }, el("table", { class: "overview" }, heading, lines));
}

function wordLines({ queries, keys }) {
  const weights = realWeights(state.kind, state.layer, state.head);
  const left = state.kind === "cross" ? current().target_tokens : weights.map((_, row) => queries[row].text);
  const right = weights[0].map((_, column) => keys[column].text);
  const y = (index) => 36 + 22 * index;
  const groups = weights.map((row, r) => {
    const tell = () => say(left[r], right.map((token, c) => `${token} ${digits(row[c])}`).join(" · "));
    const lines = row.map(
      (weight, c) =>
        weight > 0.02 &&
        svg("line", {
          x1: 118,
          y1: y(r),
          x2: 232,
          y2: y(c),
          "stroke-opacity": weight,
          "stroke-width": 1 + 3 * weight,
        }),
    );
    return svg(
      "g",
      { tabindex: 0, onpointerenter: tell, onfocus: tell },
      svg("text", { x: 112, y: y(r), "text-anchor": "end" }, left[r]),
      lines,
    );
  });
  return svg(
    "svg",
    {
      class: "word-lines",
      width: 350,
      height: y(Math.max(left.length, right.length)),
      role: "group",
      "aria-label": t("lines-title"),
    },
    svg(
      "text",
      { class: "heading", x: 112, y: 10, "text-anchor": "end" },
      t(state.kind === "cross" ? "lines-writes" : "lines-looks"),
    ),
    svg("text", { class: "heading", x: 238, y: 10 }, t("lines-at")),
    groups,
    right.map((token, c) => svg("text", { x: 238, y: y(c) }, token)),
  );
}

function residual(id, path, rows) {
  const show = (name) => tracedMatrix(`${path}.${name}`, t(name), rows);
  const post = config.norm === "post";
  const content = section(
    t(id, t(post ? "add-norm" : "add")),
    t(`residual-${config.norm}`),
    formula(post ? "LayerNorm(x + Sublayer(x))" : "x + Sublayer(Norm(x))"),
    sideBySide(
      post ? [show("sum"), show("normed")] : [tracedMatrix(`${path}.input`, "Norm(x)", rows), show("sum")],
    ),
  );
  content.id = id;
  return content;
}

export function headsView() {
  const block = blockInView();
  const { path, queries, keys } = block;
  const perHead = (name) => facts.heads.map((_, head) => rowsOf(`${path}.${name}`, state.sentence, head));
  const outputs = perHead("heads");
  const joined = queries.map((_, row) => outputs.flatMap((head) => head[row]));
  const whichHead = (_, column) => t("head-n", facts.heads[Math.floor(column / config.d_v)] + 1);
  const maps = perHead("weights").map((values, head) =>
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
  const feed = `${stackOf(state.kind)}.${state.layer}.feed_forward`;
  const feedForward = section(
    t("feed-forward"),
    t("feed-forward-intro", config.d_ff),
    formula(
      config.gated
        ? `(${config.activation}(x·W₁) ⊙ x·W_gate)·W₂`
        : `${config.activation}(x·W₁${config.biases ? " + b₁" : ""})·W₂${config.biases ? " + b₂" : ""}`,
    ),
    sideBySide(
      tracedMatrix(`${feed}.input`, "x", queries, { width: 200 }),
      "→",
      tracedMatrix(`${feed}.hidden`, t("hidden"), queries, { width: 280 }),
      "→",
      tracedMatrix(`${feed}.output`, t("output"), queries, { width: 200 }),
    ),
  );
  feedForward.id = "feed-forward";
  return [
    blockPickers(),
    section(t("heads-title"), t("heads-intro", config.heads), sideBySide(maps)),
    section(
      t("joined-title"),
      t("joined-intro"),
      formula("Concat(head₁ … headₕ)·W_O"),
      sideBySide(
        matrix({
          name: `${path}.joined`,
          title: t("joined"),
          values: joined,
          rows: queries,
          width: 340,
          why: whichHead,
        }),
        "· W_O =",
        tracedMatrix(`${path}.output`, t("output"), queries, { width: 340 }),
      ),
    ),
    residual("attention-residual", path, queries),
    state.kind === "decoder" && el("p", { class: "lead" }, t("cross-comes-between")),
    feedForward,
    residual("feed-forward-residual", feed, queries),
    section(t("overview-title"), t("overview-intro"), sideBySide(overview(), wordLines(block))),
  ];
}
