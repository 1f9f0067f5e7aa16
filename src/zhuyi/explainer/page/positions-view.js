// View 2: tokens, embeddings and positions.
import { tracedMatrix } from "./blocks.js";
import { config, facts, rowsOf } from "./data.js";
import { digits, el, formula, range, section, sideBySide, svg } from "./dom.js";
import { blockOf, picker, slider, state, t, tokensOf } from "./state.js";

function tokenTable(stack) {
  const lines = facts.sentences.map((sentence, index) => {
    const ids = stack === "encoder" ? sentence.source_ids : [null, ...sentence.target_ids.slice(0, -1)];
    const chips = tokensOf(stack, sentence).map((token, place) =>
      el("td", { class: token.pad ? "mask-key" : undefined }, token.text, el("small", {}, ids[place] ?? "–")),
    );
    return el("tr", { class: index === state.sentence ? "current" : undefined }, chips);
  });
  return el("div", { class: "scrolls", tabindex: 0 }, el("table", { class: "tokens" }, lines));
}

// One sine and cosine pair is a hand on a dial. Both hands come from the model's own table.
function dial(table, pair) {
  const hand = (position, kind) => {
    const [sine, cosine] = table[position].slice(2 * pair, 2 * pair + 2);
    return svg("line", { class: kind, x1: 0, y1: 0, x2: 44 * sine, y2: -44 * cosine });
  };
  const angleAt = (position) => Math.atan2(table[position][2 * pair], table[position][2 * pair + 1]);
  const [from, to] = [state.position, state.position + state.shift];
  const turn = (((angleAt(to) - angleAt(from)) * 180) / Math.PI + 360) % 360;
  const pairAt = (position) =>
    table[position]
      .slice(2 * pair, 2 * pair + 2)
      .map((value) => value.toFixed(2))
      .join(", ");
  return el(
    "figure",
    { class: "dial" },
    svg(
      "svg",
      { viewBox: "-50 -50 100 100", "aria-hidden": true },
      svg("circle", { r: 44 }),
      hand(from, "from"),
      hand(to, "to"),
    ),
    el(
      "figcaption",
      {},
      t("dial", 2 * pair, 2 * pair + 1),
      el("b", {}, t("turn", turn.toFixed(0))),
      `(${pairAt(from)}) → (${pairAt(to)})`,
    ),
  );
}

function rotation(stack) {
  const table = rowsOf(`${stack}.positions`);
  const dials = el("div", { class: "side-by-side", id: "dials" });
  const pairs = [...new Set(range(4).map((index) => Math.floor((index * config.d_model) / 20)))];
  const draw = () => dials.replaceChildren(...pairs.map((pair) => dial(table, pair)));
  const half = Math.floor((table.length - 1) / 2);
  const sliders = el(
    "div",
    { class: "controls" },
    slider("position", "pos", half, draw),
    slider("shift", "k", table.length - 1 - half, draw),
  );
  draw();
  return section(
    t("rotation-title"),
    t("rotation-intro"),
    formula("PE[pos + k] = R(k) · PE[pos]"),
    sliders,
    dials,
  );
}

function relativePositions(stack, tokens) {
  const name = `${blockOf(stack, facts.layers[stack][0])}.bias`;
  const heads = picker(
    "head",
    facts.heads.map((head, place) => [place, head + 1]),
  );
  const why = (row, column) => t("distance", digits(column - row));
  return section(
    t("relative-title"),
    t("relative-intro"),
    heads,
    tracedMatrix(name, t("bias"), tokens, { columns: tokens, why }),
  );
}

export function positionsView() {
  const { stack } = state;
  const tokens = tokensOf(stack);
  const embeddings = tracedMatrix(`${stack}.embeddings`, t("embeddings"), tokens);
  const scaled = config.scale_embeddings ? t("embeddings-scaled", config.d_model) : "";
  const start = stack === "decoder" ? t(config.start_id === null ? "start-zero" : "start-token") : "";
  const common = [
    el(
      "div",
      { class: "controls" },
      picker(
        "stack",
        ["encoder", "decoder"].map((each) => [each, t(each)]),
      ),
    ),
    section(t("tokens-title"), `${t("tokens-intro")} ${start}`, tokenTable(stack)),
  ];
  const intro = `${t("embeddings-intro", config.d_model)} ${scaled}`;
  if (config.positions === "relative")
    return [common, section(t("embeddings"), intro, embeddings), relativePositions(stack, tokens)];
  const places = tokens.map((_, position) => ({ text: `pos ${position}` }));
  const sum = sideBySide(
    embeddings,
    "+",
    tracedMatrix(`${stack}.positions`, t("positions"), places),
    "=",
    tracedMatrix(`${stack}.input`, t("input"), tokens),
  );
  return [
    common,
    section(t("embeddings-positions"), `${intro} ${t(`positions-${config.positions}`)}`, sum),
    config.positions === "sinusoidal" && rotation(stack),
  ];
}
