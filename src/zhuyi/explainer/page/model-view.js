// The two stacks. Data flows upward, as in the paper's figure.
import { config, facts, isRemoved, isTraced } from "./data.js";
import { classes, el, section } from "./dom.js";
import { range } from "./numbers.js";
import { current, joinSentences, kindName, t, update } from "./state.js";

function blockButton(id, kind, text, changes, anchor, shown = true) {
  const onclick = () => update(changes, anchor);
  return el("button", { id, class: `part ${kind}`, disabled: shown ? undefined : "", onclick }, text);
}

// The bracket on the left is the residual path, from below the block to the sum above it.
function sublayer(stack, layer, kind) {
  const isAttention = kind !== "feed-forward";
  const normFirst = config.norm === "pre";
  const open = (role, look, text, view, anchor) => {
    const changes = { view, kind: isAttention ? kind : stack, layer };
    const shown = facts.layers[stack].includes(layer);
    return blockButton(`${role}-${stack}-${layer}-${kind}`, look, text, changes, anchor, shown);
  };
  const [view, normAnchor] = isAttention ? ["attention", "step-1"] : ["heads", "feed-forward"];
  return el(
    "div",
    { class: classes({ sublayer: true, "reads-memory": kind === "cross" }) },
    open(
      "add",
      "add",
      t(normFirst ? "add" : "add-norm"),
      "heads",
      `${isAttention ? "attention" : kind}-residual`,
    ),
    isAttention
      ? open("block", "attention", kindName(kind), view, "view")
      : open("block", kind, t(kind), view, kind),
    normFirst && open("norm", "add", t("norm"), view, normAnchor),
  );
}

function stackDiagram(stack, kinds, top, input) {
  const layers = range(config[`${stack}_layers`]).map((layer) =>
    el(
      "div",
      { class: classes({ layer: true, removed: isRemoved(`${stack}-layer-${layer + 1}`) }) },
      el("small", {}, t("layer-n", layer + 1)),
      kinds.map((kind) => sublayer(stack, layer, kind)),
    ),
  );
  const embedding = t(isTraced(`${stack}.positions`) ? "embeddings-positions" : "embeddings");
  return el(
    "div",
    { class: `stack ${stack}` },
    top,
    config.norm === "pre" && el("div", { class: "note" }, t("final-norm")),
    layers.reverse(),
    config.embedding_norm && el("div", { class: "note" }, t("norm")),
    blockButton(`block-${stack}-embedding`, "embedding", embedding, { view: "positions", stack }, "view"),
    el("div", { class: "note" }, "↑ ", input),
    el("h4", {}, t(stack)),
  );
}

export function modelView() {
  const { source, translation } = current();
  const sizes = ["encoder_layers", "decoder_layers", "d_model", "heads", "vocab_size"].map(
    (key) => config[key],
  );
  const memory = el("div", { class: "memory" }, t("memory"));
  const output = [
    el("div", { class: "note" }, "↑ ", translation),
    blockButton("block-output", "output", t("output-softmax"), { view: "prediction" }, "view"),
  ];
  return section(
    "model",
    t("model-title"),
    t("model-intro"),
    el(
      "p",
      {},
      joinSentences(t("model-shape", facts.model, ...sizes), t(`norm-${config.norm}`), t("model-hint")),
    ),
    el(
      "div",
      { class: "stacks" },
      stackDiagram("encoder", ["feed-forward", "encoder"], memory, source),
      stackDiagram("decoder", ["feed-forward", "cross", "decoder"], output, t("decoder-input")),
    ),
  );
}
