// The frame around the views: the header, the tour, and redrawing.
import { attentionView } from "./attention-view.js";
import { facts } from "./data.js";
import { decodingView } from "./decoding-view.js";
import { el, say } from "./dom.js";
import { headsView } from "./heads-view.js";
import { modelView } from "./model-view.js";
import { positionsView } from "./positions-view.js";
import { state, t, update } from "./state.js";

const VIEWS = {
  model: modelView,
  positions: positionsView,
  attention: attentionView,
  heads: headsView,
  decoding: decodingView,
};
const TOUR = Object.keys(VIEWS);

function header() {
  const sentences = facts.sentences.map((sentence, index) =>
    el(
      "button",
      {
        id: `sentence-${index}`,
        class: "sentence",
        "aria-pressed": index === state.sentence,
        onclick: () => update({ sentence: index, step: 0 }),
      },
      `${sentence.source} → ${sentence.translation}`,
      sentence.added && el("small", {}, t("added")),
      !sentence.tree && el("small", {}, t("given")),
    ),
  );
  return el(
    "header",
    {},
    el(
      "div",
      { class: "top" },
      el("h1", {}, t("title")),
      el(
        "button",
        { id: "language", onclick: () => update({ language: state.language === "en" ? "zh" : "en" }) },
        t("other-language"),
      ),
      el(
        "button",
        { id: "theme", onclick: () => update({ dark: !state.dark }) },
        t(state.dark ? "light" : "dark"),
      ),
    ),
    el("p", {}, t("subtitle")),
    el("div", { class: "sentences", role: "group", "aria-label": t("sentence") }, sentences),
  );
}

function tour() {
  const stops = TOUR.map((view, index) =>
    el(
      "button",
      {
        id: `view-${view}`,
        "aria-current": view === state.view ? "step" : undefined,
        onclick: () => update({ view }),
      },
      `${index + 1}. ${t(`view-${view}`)}`,
    ),
  );
  return el("nav", { id: "tour" }, stops);
}

function render(anchor) {
  const focused = document.activeElement.id;
  const scrolled = window.scrollY;
  const next = TOUR[TOUR.indexOf(state.view) + 1];
  document.documentElement.lang = state.language === "zh" ? "zh-Hans" : "en";
  document.documentElement.style.colorScheme = state.dark ? "dark" : "light";
  const onward =
    next &&
    el(
      "button",
      { id: "next", class: "primary", onclick: () => update({ view: next }, "tour") },
      t("next", t(`view-${next}`)),
    );
  const main = el(
    "main",
    {},
    el("h2", { class: "unseen" }, t(`view-${state.view}`)),
    VIEWS[state.view](),
    onward,
  );
  document.getElementById("app").replaceChildren(header(), tour(), main);
  say("", t(state.view === "model" ? "model-hint" : "hint"));
  document.getElementById(anchor ? `view-${state.view}` : focused)?.focus({ preventScroll: true });
  document.getElementById("tree")?.scrollTo(1e6, 0);
  if (anchor) document.getElementById(anchor).scrollIntoView();
  else window.scrollTo(0, scrolled);
}

document.addEventListener("render", (event) => render(event.detail));
render();
