// Tokens, embeddings and positions.
import { sumOfCells } from "./arithmetic.js";
import { paddingNote, pathOf, tracedMatrix, valuesOf } from "./blocks.js";
import { controls, headPicker, picker, slider } from "./controls.js";
import { config, facts, isRemoved, isTraced } from "./data.js";
import { el, fill, formula, prose, section, sideBySide, svg } from "./dom.js";
import { matrix } from "./matrix.js";
import { added, decimals, digits, range } from "./numbers.js";
import { joinSentences, state, t } from "./state.js";
import { batchLength, paddedTokens, positionLegend, realTokens, tokenLabel, tokenNotes } from "./tokens.js";

function tokenTable(stack) {
  const rows = facts.sentences.map((sentence, index) => {
    const ids = stack === "encoder" ? sentence.source_ids : [config.start_id, ...sentence.target_ids];
    const real = realTokens(stack, sentence);
    const cells = range(batchLength(stack)).map((place) =>
      real[place]
        ? el("td", {}, tokenLabel(real[place]), el("small", {}, ids[place] ?? "–"))
        : el("td", { class: "mask-key" }, t("pad"), el("small", {}, "–")),
    );
    return el("tr", { class: index === state.sentence ? "current" : undefined }, cells);
  });
  return el("div", { class: "scrolls", tabindex: 0 }, el("table", { class: "tokens" }, rows));
}

// One sine and cosine pair is a hand on a dial. Both hands come from the model's own table.
function dial(table, pair) {
  const pairAt = (position) => table[position].slice(2 * pair, 2 * pair + 2);
  const [from, to] = [state.position, state.position + state.shift].map(pairAt);
  const hand = ([sine, cosine], kind) => svg("line", { class: kind, x2: 44 * sine, y2: -44 * cosine });
  const turn = (((Math.atan2(...to) - Math.atan2(...from)) * 180) / Math.PI + 360) % 360;
  const written = (values) => `(${values.map((value) => decimals(value)).join(", ")})`;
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
      `${written(from)} → ${written(to)}`,
    ),
  );
}

function rotation(stack) {
  const table = valuesOf(`${stack}.positions`);
  const dials = el("div", { class: "side-by-side", id: "dials" });
  const pairs = [...new Set(range(4).map((index) => Math.floor((index * config.d_model) / 20)))];
  const draw = () =>
    fill(
      dials,
      pairs.map((pair) => dial(table, pair)),
    );
  const half = Math.floor((table.length - 1) / 2);
  const sliders = controls(
    slider("position", "pos", half, draw),
    slider("shift", "k", table.length - 1 - half, draw),
  );
  draw();
  return section(
    "rotation",
    t("rotation-title"),
    t("rotation-intro"),
    formula("PE[pos + k] = R(k) · PE[pos]"),
    sliders,
    dials,
  );
}

function relativePositions(stack, tokens) {
  const name = `${pathOf(stack, facts.layers[stack][0])}.bias`;
  const note = (row, column) => t("distance", digits(column - row));
  return section(
    "relative",
    t("relative-title"),
    t("relative-intro"),
    controls(headPicker()),
    tracedMatrix(name, t("bias"), tokens, { columns: tokens, note }),
  );
}

// Embeddings, plus positions unless attention takes care of them, and then a norm if the model has one here.
function firstInput(stack, tokens) {
  const show = (name, rows = tokens, more = {}) => tracedMatrix(`${stack}.${name}`, t(name), rows, more);
  const normed = config.embedding_norm && ["→", show("input")];
  if (!isTraced(`${stack}.positions`)) return sideBySide(show("embeddings"), normed);
  const terms = ["embeddings", "positions"].map((name) => valuesOf(`${stack}.${name}`));
  const places = tokens.map((_, position) => ({ text: `pos ${position}` }));
  const sum = sumOfCells(...terms);
  const result = normed
    ? matrix({
        name: `${stack}.sum`,
        title: t("embeddings-positions"),
        rows: tokens,
        values: added(...terms),
        sum,
      })
    : show("input", tokens, { sum });
  return sideBySide(show("embeddings"), "+", show("positions", places), "=", result, normed);
}

const lacksPositions = (stack) =>
  isRemoved("positions") || (stack === "encoder" && isRemoved("source-positions"));

export function positionsView() {
  const { stack } = state;
  const tokens = paddedTokens(stack);
  const isRelative = config.positions === "relative";
  const addsPositions = isTraced(`${stack}.positions`);
  const start = stack === "decoder" && t(config.start_id === null ? "start-zero" : "start-token");
  const intro = joinSentences(
    t("embeddings-intro", config.d_model),
    config.scale_embeddings && t("embeddings-scaled", config.d_model),
    addsPositions && t(`positions-${config.positions === "marian" ? "fairseq" : config.positions}`),
    config.embedding_norm && t("embedding-norm"),
  );
  const sides = ["encoder", "decoder"].map((each) => [each, t(each)]);
  return [
    controls(picker("stack", sides)),
    stack === "decoder" && positionLegend(),
    section(
      "tokens",
      t("tokens-title"),
      joinSentences(t("tokens-intro"), start),
      tokenTable(stack),
      tokenNotes(),
    ),
    lacksPositions(stack) && prose(t("positions-removed"), "warning"),
    section(
      "embeddings",
      t(addsPositions ? "embeddings-positions" : "embeddings"),
      intro,
      firstInput(stack, tokens),
      paddingNote(stack),
    ),
    isRelative && relativePositions(stack, tokens),
    addsPositions && config.positions === "sinusoidal" && !lacksPositions(stack) && rotation(stack),
  ];
}
