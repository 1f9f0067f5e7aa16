// The parts that can be taken away: their names, and what their loss costs.
import { facts } from "./data.js";
import { mean, percent, total } from "./numbers.js";
import { current, joinSentences, t } from "./state.js";

const SLIGHT_COST = 0.1; // a tenth of the whole translation's probability

export function partTitle(part) {
  const [, kind, layer, head] = part.match(/^(.+?)(?:-layer-(\d+)(?:-head-(\d+))?)?$/);
  if (head) return t("part-head", t(`kind-${kind}`), layer, head);
  return layer ? t("part-layer", t(kind), layer) : t(`part-${kind}`);
}

export const partTitles = (parts) => parts.map(partTitle).join(t("separator"));

// The first experiment is the run as it is.
export const baseline = () => current().experiments[0];

export function experimentFor(parts) {
  const wanted = String([...baseline().without, ...parts].sort());
  return current().experiments.find(({ without }) => String(without.toSorted()) === wanted);
}

// The geometric mean of the tokens' probabilities, before and after.
export const typicalChances = (experiment) =>
  [baseline(), experiment].map(({ log_probs }) => percent(Math.exp(mean(log_probs.slice(facts.forced)))));

// How far the translation's log-probability falls.
export const costOf = (experiment) => total(baseline().log_probs) - total(experiment.log_probs);

export const changesTheWords = (experiment) => experiment.translation !== baseline().translation;

// What a run shows, in words that follow from its own numbers.
export function verdictOf(experiment) {
  let words = changesTheWords(experiment) ? "changed" : "same";
  if (words === "changed" && !/[\p{L}\p{N}]/u.test(experiment.translation)) words = "none";
  const cost = costOf(experiment);
  const chance = Math.abs(cost) < SLIGHT_COST ? "stays" : cost > 0 ? "falls" : "rises";
  const isUnneeded = words === "same" && chance !== "falls";
  return joinSentences(
    t(`words-${words}`),
    t(`chance-${chance}`, ...typicalChances(experiment)),
    isUnneeded && t("not-needed-here"),
  );
}

// The runs that lack just one more part, by that part.
export const singleRuns = () =>
  new Map(
    current()
      .experiments.filter(({ without }) => without.length === baseline().without.length + 1)
      .map((run) => [run.without.find((part) => !baseline().without.includes(part)), run]),
  );

// The heads' names and costs, the costliest first.
export const rankedHeads = () =>
  [...singleRuns()]
    .filter(([part]) => part.includes("-head-"))
    .map(([part, run]) => ({ part, cost: costOf(run), matters: changesTheWords(run) }))
    .sort((one, other) => other.cost - one.cost);
