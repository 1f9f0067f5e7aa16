// View 1: the two stacks. Data flows upward, as in the paper's figure.
import { config, facts } from "./data.js";
import { el, range, section } from "./dom.js";
import { current, t, update } from "./state.js";

function partButton(kind, text, changes, anchor, shown = true) {
  return el(
    "button",
    { class: `part ${kind}`, disabled: shown ? undefined : "", onclick: () => update(changes, anchor) },
    text,
  );
}

// The bracket on the left is the residual path, from below the block to the sum above it.
function sublayer(stack, layer, kind) {
  const shown = facts.layers[stack].includes(layer);
  const isAttention = kind !== "feed-forward";
  const where = { kind: isAttention ? kind : stack, layer };
  const normFirst = config.norm === "pre";
  const open = (name, text, anchor) => partButton(name, text, { ...where, view: "heads" }, anchor, shown);
  return el(
    "div",
    { class: kind === "cross" ? "sublayer reads-memory" : "sublayer" },
    open(
      "add",
      t(normFirst ? "add" : "add-norm"),
      isAttention ? "attention-residual" : "feed-forward-residual",
    ),
    isAttention
      ? partButton("attention", t(`kind-${kind}`), { ...where, view: "attention" }, "tour", shown)
      : open(kind, t(kind), kind),
    normFirst && open("add", t("norm"), isAttention ? "attention-residual" : "feed-forward-residual"),
  );
}

function stackDiagram(stack, kinds, top, input) {
  const layers = range(config[`${stack}_layers`]).map((layer) =>
    el(
      "div",
      { class: "layer" },
      el("small", {}, t("layer-n", layer + 1)),
      kinds.map((kind) => sublayer(stack, layer, kind)),
    ),
  );
  const embedding = t(config.positions === "relative" ? "embeddings" : "embeddings-positions");
  return el(
    "div",
    { class: `stack ${stack}` },
    top,
    config.norm === "pre" && el("div", { class: "note" }, t("final-norm")),
    layers.reverse(),
    partButton("embedding", embedding, { view: "positions", stack }, "tour"),
    el("div", { class: "note" }, "↑ ", input),
    el("h4", {}, t(stack)),
  );
}

export function modelView() {
  const { source, translation } = current();
  const shape = t(
    "model-shape",
    facts.model,
    config.encoder_layers,
    config.decoder_layers,
    config.d_model,
    config.heads,
    config.vocab_size,
  );
  const output = [
    el("div", { class: "note" }, "↑ ", translation),
    partButton("output", t("output-softmax"), { view: "decoding" }, "tour"),
  ];
  return section(
    t("model-title"),
    t("model-intro"),
    el("p", {}, shape, " ", t(`norm-${config.norm}`)),
    el(
      "div",
      { class: "stacks" },
      stackDiagram(
        "encoder",
        ["feed-forward", "encoder"],
        el("div", { class: "memory" }, t("memory")),
        source,
      ),
      stackDiagram("decoder", ["feed-forward", "cross", "decoder"], output, t("decoder-input")),
    ),
  );
}
