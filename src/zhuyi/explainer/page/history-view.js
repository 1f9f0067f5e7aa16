// A slider through the snapshots of a training run.
import { valuesOf } from "./blocks.js";
import { shaded } from "./colours.js";
import { linesPicker, slider } from "./controls.js";
import { facts } from "./data.js";
import { el, fill, prose, section, sideBySide, svg } from "./dom.js";
import { matrix } from "./matrix.js";
import { digits, meanOfMatrices, percent } from "./numbers.js";
import { clearReadout } from "./readout.js";
import { current, linesLayer, state, t } from "./state.js";
import { positionLegend, realTokens } from "./tokens.js";
import { translationLines } from "./word-lines.js";

const PLOT = { width: 360, height: 170, left: 34, right: 12, top: 10, bottom: 24 };

function lossCurve(step) {
  const { curves, snapshots } = facts.history;
  const points = Object.values(curves).flat();
  if (!points.length) return prose(t("no-curve"), "aside");
  const lastStep = Math.max(snapshots.at(-1).step, ...points.map(([at]) => at), 1);
  const highest = Math.ceil(Math.max(...points.map(([, loss]) => loss))) || 1;
  const x = (at) => PLOT.left + ((PLOT.width - PLOT.left - PLOT.right) * at) / lastStep;
  const y = (loss) => PLOT.top + (PLOT.height - PLOT.top - PLOT.bottom) * (1 - loss / highest);
  const mark = (left, top, anchor, text) => svg("text", { x: left, y: top, "text-anchor": anchor }, text);
  const drawn = Object.entries(curves).filter(([, curve]) => curve.length);
  const latest = drawn.map(([name, curve]) => {
    const [at, loss] = curve.findLast(([each]) => each <= step) ?? [];
    return el("span", { class: name }, at === undefined ? t(name) : t("loss-at", t(name), digits(loss), at));
  });
  return el(
    "figure",
    { id: "curve" },
    svg(
      "svg",
      { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": t("curve") },
      svg("path", { class: "axes", d: `M${x(0)} ${y(highest)}V${y(0)}H${x(lastStep)}` }),
      [0, highest / 2, highest].map((loss) => mark(x(0) - 6, y(loss), "end", loss)),
      mark(x(0), y(0) + 14, "start", 0),
      mark(x(lastStep), y(0) + 14, "end", t("training-step", lastStep)),
      snapshots.map((each) => svg("path", { class: "axes", d: `M${x(each.step)} ${y(0)}v4` })),
      drawn.map(([name, curve]) =>
        // The first point is given twice, so that a curve of one point shows as a dot.
        svg("polyline", {
          class: name,
          points: [curve[0], ...curve].map(([at, loss]) => [x(at), y(loss)]).join(" "),
        }),
      ),
      svg("path", { class: "now", d: `M${x(step)} ${y(0)}V${y(highest)}` }),
    ),
    el("figcaption", {}, latest),
  );
}

function snapshotTranslation({ translations, log_probs }) {
  const chips = current().target_tokens.map((token, position) => {
    const chance = Math.exp(log_probs[state.sentence][position]);
    return el("span", { class: "chip", style: shaded(chance) }, token, el("small", {}, percent(chance)));
  });
  return el(
    "div",
    { class: "grows" },
    el("h3", { class: "minor" }, t("snapshot-translation")),
    el("p", { id: "snapshot-translation", class: "translation" }, translations[state.sentence]),
    el("h3", { class: "minor" }, t("snapshot-chances", current().translation)),
    chips.slice(facts.forced),
  );
}

function snapshotAttention() {
  const name = `snapshot.${state.snapshot}.${linesLayer()}`;
  const heads = facts.heads.map((_, head) => valuesOf(name, head));
  const [rows, columns] = [realTokens("decoder"), realTokens("encoder")];
  const maps = heads.map((values, head) => {
    const title = t("head-n", facts.heads[head] + 1);
    return matrix({ name: `snapshot-${head}`, title, values, rows, columns, isWeight: true, small: true });
  });
  return [
    el("div", { class: "panel" }, translationLines(meanOfMatrices(heads), { id: "word" })),
    positionLegend(),
    sideBySide(maps),
  ];
}

export function historyView() {
  const { snapshots } = facts.history;
  const [summary, attention] = [el("div"), el("div")];

  function draw() {
    const snapshot = snapshots[state.snapshot];
    clearReadout();
    fill(summary, sideBySide(lossCurve(snapshot.step), snapshotTranslation(snapshot)));
    fill(attention, snapshotAttention());
  }

  draw();
  const describe = (index) => t("training-step", snapshots[index].step);
  return [
    prose(t("history-intro", snapshots.length), "lead"),
    el(
      "div",
      { class: "controls timeline" },
      slider("snapshot", t("training"), snapshots.length - 1, draw, describe),
    ),
    summary,
    section(
      "snapshot-attention",
      t("snapshot-attention"),
      t("snapshot-attention-intro"),
      linesPicker(),
      attention,
    ),
  ];
}
