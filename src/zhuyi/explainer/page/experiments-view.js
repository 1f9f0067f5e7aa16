// Take parts of the model away, and see the new translation and how each token's probability moves.
import { shaded } from "./colours.js";
import { facts } from "./data.js";
import { el, fill, prose, section, subscripted } from "./dom.js";
import { runLive } from "./live.js";
import { decimals, percent } from "./numbers.js";
import {
  baseline,
  changesTheWords,
  costOf,
  experimentFor,
  partTitle,
  partTitles,
  rankedHeads,
  singleRuns,
  typicalChances,
} from "./parts.js";
import { keepingPlace } from "./place.js";
import { say } from "./readout.js";
import { current, isRecurrent, kindName, state, t, update } from "./state.js";

const WHOLE_MODEL_PARTS = ["source-positions", "positions", "scaling", "causal-mask"];
const RANKS_SHOWN = 8;
let showsAllRanks = false;

// An offline page has one run for each part. A live one runs any mix.
function togglePart(part) {
  const others = facts.live ? state.without.filter((each) => each !== part) : [];
  update({ without: state.without.includes(part) ? others : [...others, part] });
}

const partSwitch = (id, part, attributes, ...content) =>
  el(
    "button",
    { id, "aria-pressed": state.without.includes(part), onclick: () => togglePart(part), ...attributes },
    content,
  );

const canRun = (part, runs) => facts.parts.includes(part) && (facts.live || runs.has(part));

const wholeModelSwitches = (runs) =>
  WHOLE_MODEL_PARTS.filter((part) => canRun(part, runs)).map((part) =>
    partSwitch(
      `part-${part}`,
      part,
      { class: "card" },
      el("b", {}, subscripted(partTitle(part))),
      el("small", {}, subscripted(t(`part-${part}-how`))),
    ),
  );

// A row for each layer, and in it a button for each head, shaded by its cost.
function headGrid(kind, stack, runs, highestCost) {
  const partCell = (part, content, style) => {
    const run = runs.get(part);
    const matters = run && changesTheWords(run);
    const label = [partTitle(part), run && `${t("cost")} ${decimals(costOf(run))}`, matters && t("matters")];
    const title = label.filter(Boolean).join(t("separator"));
    const disabled = canRun(part, runs) ? undefined : "";
    const look = { style, class: matters ? "matters" : undefined };
    return partSwitch(`part-${part}`, part, { title, "aria-label": title, ...look, disabled }, content);
  };
  const rows = facts.layers[stack].map((layer) => {
    const name = t("layer-n", layer + 1);
    const heads = (isRecurrent(kind) ? [] : facts.heads).map((head) => {
      const part = `${kind}-layer-${layer + 1}-head-${head + 1}`;
      const cost = runs.has(part) ? Math.max(0, costOf(runs.get(part))) : 0;
      return el("td", {}, partCell(part, head + 1, shaded(Math.sqrt(cost / highestCost))));
    });
    return el(
      "tr",
      {},
      el("th", {}, kind === stack ? partCell(`${stack}-layer-${layer + 1}`, name) : name),
      heads,
    );
  });
  return el(
    "div",
    { class: "scrolls" },
    el("h4", {}, kindName(kind)),
    el("table", { class: "head-grid" }, rows),
  );
}

function ranking(ranked, highestCost) {
  const items = ranked
    .slice(0, showsAllRanks ? undefined : RANKS_SHOWN)
    .map(({ part, cost }, rank) =>
      partSwitch(
        `rank-${part}`,
        part,
        { style: `--share:${(100 * Math.max(0, cost)) / highestCost}%` },
        el("small", {}, rank + 1),
        el("span", {}, partTitle(part)),
        el("b", {}, decimals(cost)),
      ),
    );
  const onclick = () => {
    showsAllRanks = !showsAllRanks;
    update({});
  };
  const more = showsAllRanks ? t("fewer-ranks") : t("all-ranks", ranked.length);
  return [
    el("div", { class: "ranking" }, items),
    ranked.length > RANKS_SHOWN && el("button", { id: "all-ranks", class: "link", onclick }, more),
  ];
}

function probabilityTable(run) {
  const rows = current().target_tokens.map((token, position) => {
    const [before, after] = [baseline(), run].map(({ log_probs }) => Math.exp(log_probs[position]));
    const bars = [before, after].map((share) => el("i", { style: `width:${100 * share}%` }));
    return el(
      "tr",
      {},
      el("th", {}, token),
      el("td", { class: "bars" }, bars),
      el("td", {}, percent(before)),
      el("td", {}, el("b", {}, percent(after))),
    );
  });
  const heading = ["token", null, "before", "after"].map((key) =>
    el("td", { class: key ?? undefined }, key && t(key)),
  );
  return el(
    "table",
    { class: "probabilities" },
    el("thead", {}, el("tr", {}, heading)),
    el("tbody", {}, rows.slice(facts.forced)),
  );
}

// The page's translation may have been given. The experiments can only change the model's own.
function outcomeOf(run) {
  const isOwn = baseline().translation === current().translation;
  const isChanged = state.without.length > 0;
  const shown = isChanged ? run.translation : current().translation;
  return [
    el("p", { id: "new-translation", class: "translation" }, shown),
    !isOwn && el("p", { id: "own-search", class: "hint" }, t("own-search", baseline().translation)),
    isChanged &&
      !changesTheWords(run) &&
      el("p", { class: "hint" }, t(isOwn ? "unchanged" : "own-unchanged")),
    isOwn && changesTheWords(run) && el("p", { class: "hint" }, t("was", baseline().translation)),
    el("h4", {}, t("probabilities-title")),
    el("p", { class: "hint" }, t("probabilities-intro", current().translation)),
    probabilityTable(run),
    el("p", { class: "hint" }, t("overall", ...typicalChances(run), decimals(costOf(run)))),
    run.without.includes("causal-mask") && prose(t("causal-note"), "aside"),
  ];
}

function outcome() {
  const isChanged = state.without.length > 0;
  const title = () => subscripted(isChanged ? t("without", partTitles(state.without)) : t("nothing-removed"));
  const body = el("div", {}, prose(t("running"), "hint"));

  // Where the outcome is out of sight, as on a phone, the readout gives the gist.
  function show(content, gist) {
    if (!body.isConnected) return;
    keepingPlace(() => fill(body, content));
    const { top } = body.getBoundingClientRect();
    if (isChanged && (top < 0 || top > innerHeight - 60)) say(document.activeElement, title(), gist);
  }

  Promise.resolve(experimentFor(state.without) ?? (facts.live && runLive(state.without))).then(
    (run) => show(run ? outcomeOf(run) : prose(t("not-run"), "warning"), run?.translation),
    (error) => show(el("p", { class: "warning" }, error.message), error.message),
  );
  const restore = el("button", { id: "restore", onclick: () => update({ without: [] }) }, t("restore"));
  return el(
    "div",
    { id: "outcome", class: "panel", "aria-live": "polite" },
    el("div", { class: "top" }, el("h3", { class: "minor" }, title()), restore),
    body,
  );
}

export function experimentsView() {
  const [runs, ranked] = [singleRuns(), rankedHeads()];
  const highestCost = Math.max(ranked[0]?.cost ?? 0, 0.01);
  const grids = [
    headGrid("encoder", "encoder", runs, highestCost),
    headGrid("decoder", "decoder", runs, highestCost),
    headGrid("cross", "decoder", runs, highestCost),
  ];
  const isComplete = facts.parts.every((part) => runs.has(part));
  return [
    prose(t(facts.live ? "experiments-live" : "experiments-offline"), "lead"),
    el(
      "div",
      { class: "experiments" },
      el("div", { class: "cards" }, wholeModelSwitches(runs)),
      outcome(),
      el(
        "div",
        {},
        section("grids", t("grids-title"), t("grids-intro"), el("div", { class: "side-by-side" }, grids)),
        prose(t("experiments-caveat"), "aside caveat"),
        !isComplete && prose(t(facts.live ? "runs-on-request" : "not-run"), "aside"),
        ranked.length > 0 &&
          section("ranking", t("ranking-title"), t("ranking-intro"), ranking(ranked, highestCost)),
      ),
    ),
  ];
}
