// The translation is written a token at a time.
import { realWeights } from "./blocks.js";
import { shaded } from "./colours.js";
import { controls } from "./controls.js";
import { facts } from "./data.js";
import { el, fill, section, sideBySide, svg } from "./dom.js";
import { digits, mean, percent } from "./numbers.js";
import { say } from "./readout.js";
import { current, keepAddress, lastStep, linesLayer, state, t } from "./state.js";
import { forcedNote } from "./tokens.js";

const SECONDS_PER_STEP = 1.2;
const NODE = { width: 108, height: 24, across: 140, down: 32 };

// Only the stage is redrawn at each step. The buttons stay, so a click that spans a step counts.
function player(stage, last) {
  const counter = el("span", { id: "step-count" });
  const play = el("button", { id: "play", class: "primary" });
  let timer;

  function draw(playing) {
    clearTimeout(timer);
    timer =
      playing && setTimeout(() => stage.isConnected && go(state.step + 1, true), 1000 * SECONDS_PER_STEP);
    const label = t(playing ? "pause" : "play");
    if (play.textContent !== label) play.textContent = label;
    counter.textContent = t("step-of", state.step, last);
    fill(stage, stepInView());
    queueMicrotask(showWinner); // once the stage is in the page
  }

  function go(step, playing = false) {
    state.step = Math.max(0, Math.min(step, last));
    keepAddress();
    draw(playing && state.step < last);
  }

  play.onclick = () => (timer ? go(state.step) : go(state.step < last ? state.step + 1 : 0, true));
  const button = (id, step) => el("button", { id, onclick: () => go(step()) }, t(id));
  const buttons = [
    button("back", () => state.step - 1),
    button("forward", () => state.step + 1),
    button("restart", () => 0),
  ];
  draw(false);
  return controls(el("div", { class: "picker" }, play, buttons, counter));
}

// The search may go on long after the winner has ended, so the tree follows the winner.
function showWinner() {
  const wins = document.querySelectorAll("#tree .wins").length;
  const tree = document.getElementById("tree");
  tree?.scrollTo((wins + 0.5) * NODE.across - tree.clientWidth, 0);
}

function sourceAttention(position) {
  const rows = facts.heads.map((_, head) => realWeights("cross", linesLayer(), head)[position]);
  const chips = current().source_tokens.map((token, column) => {
    const weight = mean(rows.map((row) => row[column]));
    return el("span", { class: "chip", style: shaded(weight) }, token, el("small", {}, percent(weight)));
  });
  const title = t("looks-at", current().target_tokens[position], linesLayer() + 1);
  return el("div", { id: "source-attention", class: "grows" }, el("h4", {}, title), chips);
}

function candidates(position) {
  const likeliest = current().predictions.at(-1)[position];
  const rows = likeliest.map(({ token, p, chosen }) =>
    el(
      "tr",
      { class: chosen ? "current" : undefined },
      el("th", {}, token),
      el("td", { class: "bars" }, el("i", { style: `width:${100 * p}%` })),
      el("td", {}, percent(p), chosen && " ✓"),
    ),
  );
  return el("div", {}, el("h4", {}, t("candidates")), el("table", { class: "candidates" }, rows));
}

function beamTree(steps) {
  const place = (depth, index) => [4 + depth * NODE.across, 4 + index * NODE.down];
  const parts = steps.flatMap((nodes, depth) =>
    nodes.map((node, index) => {
      const [x, y] = place(depth, index);
      const [parentX, parentY] = place(depth - 1, node.parent);
      const tell = (event) =>
        say(
          event.currentTarget,
          `${node.token}: ${t(`fate-${node.fate}`)}`,
          t("log-prob", digits(node.logProb)),
        );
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

function stepInView() {
  const { source_tokens: source, target_tokens: target, tree, given } = current();
  const position = Math.min(state.step, target.length) - 1;
  const chips = (tokens, newest) =>
    tokens.map((token, index) => el("span", { class: index === newest ? "chip newest" : "chip" }, token));
  if (state.step === 0)
    return section("encoder-once", t("encoder-once-title"), t("encoder-once"), chips(source));
  const noTree = given ? "no-beam" : "no-beam-pipeline";
  return [
    section(
      "decoder-step",
      t("decoder-step-title"),
      t(state.step > target.length ? "search-goes-on" : "decoder-step"),
      el("div", { id: "written" }, chips(target.slice(0, position + 1), state.step - 1)),
      position < facts.forced && forcedNote(),
      sideBySide(candidates(position), sourceAttention(position)),
    ),
    section(
      "beam",
      t("beam-title"),
      t(tree ? "beam-intro" : noTree),
      tree && beamTree(tree.slice(0, state.step)),
    ),
  ];
}

export function decodingView() {
  const stage = el("div");
  return [player(stage, lastStep()), stage];
}
