// The first screen: the translation, where each of its words looked, and the ways on from there.
import { realWeights } from "./blocks.js";
import { linesPicker, link } from "./controls.js";
import { facts } from "./data.js";
import { el, prose, section, subscripted } from "./dom.js";
import { meanOfMatrices, percent, total } from "./numbers.js";
import { experimentFor, partTitle, rankedHeads, verdictOf } from "./parts.js";
import { current, linesLayer, state, t, update } from "./state.js";
import { tokenNotes } from "./tokens.js";
import { translationLines } from "./word-lines.js";

function chosenWord() {
  const word = current().target_words[state.word];
  if (!word) return prose(t("choose-word"), "hint");
  const chance = Math.exp(total(word.tokens.map((position) => current().log_probs[position])));
  const block = { kind: "cross", layer: linesLayer() };
  return el(
    "p",
    { id: "chosen-word", class: "ways" },
    el("span", {}, t(word.kind === "prefix" ? "forced-note" : "word-chance", word.text, percent(chance))),
    link("open-prediction", t("open-prediction"), { view: "prediction", token: word.tokens[0] }),
    link("open-heads", t("open-heads"), { view: "heads", ...block }),
    link("open-attention", t("open-attention"), { view: "attention", ...block }),
  );
}

function question(name, part, more) {
  if (!facts.parts.includes(part)) return null;
  const run = experimentFor([part]);
  const onclick = () => update({ view: "experiments", without: [part] }, "view");
  return el(
    "button",
    { id: `why-${name}`, class: "card", onclick },
    el("b", {}, subscripted(t(`why-${name}`))),
    el("small", {}, subscripted(t("without", partTitle(part)))),
    run && el("span", { class: "translation" }, run.translation),
    run && el("small", {}, verdictOf(run)),
    more && el("small", {}, more),
  );
}

export function answerView() {
  const heads = facts.heads.map((_, head) => realWeights("cross", linesLayer(), head));
  const choose = (word) => update({ word });
  const ranked = rankedHeads();
  const mattering = ranked.filter((head) => head.matters);
  const costliest =
    (mattering[0] ?? ranked[0])?.part ?? facts.parts.findLast((part) => part.includes("-head-"));
  return [
    section(
      "answer",
      t("answer-title"),
      t("answer-intro"),
      el(
        "div",
        { class: "panel" },
        translationLines(meanOfMatrices(heads), { id: "word", chosen: state.word, choose }),
      ),
      chosenWord(),
      linesPicker(),
      prose(t("caveat"), "aside caveat"),
      tokenNotes(),
    ),
    section(
      "questions",
      t("questions-title"),
      t("questions-intro"),
      el(
        "div",
        { class: "cards" },
        question(
          "heads",
          costliest,
          ranked.length > 0 && t("heads-that-matter", mattering.length, ranked.length),
        ),
        question("scaling", "scaling"),
        question("positions", "source-positions"),
        question("causal-mask", "causal-mask"),
      ),
    ),
  ];
}
