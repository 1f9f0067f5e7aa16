// View 5: the translation is written a token at a time.
import { realWeights } from "./blocks.js";
import { cssColour, inkOn } from "./colours.js";
import { facts } from "./data.js";
import { digits, el, say, section, sideBySide, svg, total } from "./dom.js";
import { current, state, t, update } from "./state.js";

const SECONDS_A_STEP = 1.2;
const NODE = { width: 108, height: 24, across: 140, down: 32 };
let timer;

function player(last) {
  clearTimeout(timer);
  if (state.playing)
    timer = setTimeout(
      () => state.playing && update({ step: state.step + 1, playing: state.step + 1 < last }),
      1000 * SECONDS_A_STEP,
    );
  const go = (id, step) =>
    el(
      "button",
      { id, onclick: () => update({ step: Math.max(0, Math.min(step, last)), playing: false }) },
      t(id),
    );
  const toggle = () => update({ playing: !state.playing, step: state.step < last ? state.step : 0 });
  return el(
    "div",
    { class: "controls" },
    el(
      "div",
      { class: "picker" },
      el("button", { id: "play", class: "primary", onclick: toggle }, t(state.playing ? "pause" : "play")),
      go("back", state.step - 1),
      go("forward", state.step + 1),
      go("restart", 0),
      el("span", {}, t("step-of", state.step, last)),
    ),
  );
}

function sourceAttention(position) {
  const layer = facts.layers.decoder.at(-1);
  const rows = facts.heads.map((_, head) => realWeights("cross", layer, head)[position]);
  const chips = current().source_tokens.map((token, column) => {
    const weight = total(rows.map((row) => row[column])) / rows.length;
    return el(
      "span",
      { class: "chip", style: `background:${cssColour(weight, true)};color:${inkOn(weight)}` },
      token,
      el("small", {}, weight.toFixed(2)),
    );
  });
  return el("div", { id: "source-attention" }, el("h4", {}, t("looks-at", layer + 1)), chips);
}

function candidates(position) {
  const lines = current().candidates[position].map(({ token, p, chosen }) =>
    el(
      "tr",
      { class: chosen ? "current" : undefined },
      el("th", {}, token),
      el("td", {}, el("i", { style: `width:${100 * p}%` })),
      el("td", {}, digits(p), chosen && " ✓"),
    ),
  );
  return el("div", {}, el("h4", {}, t("candidates")), el("table", { class: "candidates" }, lines));
}

function beamTree(steps) {
  const place = (depth, index) => [4 + depth * NODE.across, 4 + index * NODE.down];
  const parts = steps.flatMap((nodes, depth) =>
    nodes.map((node, index) => {
      const [x, y] = place(depth, index);
      const [parentX, parentY] = place(depth - 1, node.parent);
      const tell = () => say(`${node.token}: ${t(`fate-${node.fate}`)}`, t("log-prob", digits(node.logProb)));
      return svg(
        "g",
        {
          class: `${node.fate}${node.wins ? " wins" : ""}`,
          tabindex: depth === steps.length - 1 ? 0 : -1,
          onpointerenter: tell,
          onfocus: tell,
        },
        depth > 0 && svg("line", { x1: parentX + NODE.width, y1: parentY + 12, x2: x, y2: y + 12 }),
        svg("rect", { x, y, width: NODE.width, height: NODE.height, rx: node.fate === "ended" ? 12 : 4 }),
        svg(
          "text",
          { x: x + 7, y: y + 12 },
          node.token.length > 10 ? `${node.token.slice(0, 9)}…` : node.token,
        ),
        svg(
          "text",
          { class: "score", x: x + NODE.width - 5, y: y + 12, "text-anchor": "end" },
          node.logProb.toFixed(1),
        ),
      );
    }),
  );
  const height = 8 + NODE.down * Math.max(...current().tree.map((nodes) => nodes.length));
  return el(
    "div",
    { class: "scrolls", id: "tree" },
    svg(
      "svg",
      { width: steps.length * NODE.across, height, role: "group", "aria-label": t("beam-title") },
      parts,
    ),
  );
}

export function decodingView() {
  const { source_tokens: source, target_tokens: target, tree } = current();
  const last = Math.max(target.length, tree?.length ?? 0);
  state.step = Math.min(state.step, last);
  const position = Math.min(state.step, target.length) - 1;
  const chips = (tokens, newest) =>
    tokens.map((token, index) => el("span", { class: index === newest ? "chip newest" : "chip" }, token));
  if (state.step === 0)
    return [player(last), section(t("encoder-once-title"), t("encoder-once"), chips(source))];
  return [
    player(last),
    section(
      t("decoder-step-title"),
      t(state.step > target.length ? "search-goes-on" : "decoder-step"),
      el("div", { id: "written" }, chips(target.slice(0, position + 1), state.step - 1)),
      sideBySide(candidates(position), sourceAttention(position)),
    ),
    section(t("beam-title"), t(tree ? "beam-intro" : "no-beam"), tree && beamTree(tree.slice(0, state.step))),
  ];
}
