// The frame around the views: the header, the tour, and redrawing.
import { forgetThePost, onAddressChange, readAddress } from "./address.js";
import { answerView } from "./answer-view.js";
import { attentionView } from "./attention-view.js";
import { facts } from "./data.js";
import { decodingView } from "./decoding-view.js";
import { el, prose } from "./dom.js";
import { experimentsView } from "./experiments-view.js";
import { headsView } from "./heads-view.js";
import { historyView } from "./history-view.js";
import { addressOf, loadAddress, sentenceForm } from "./live.js";
import { modelView } from "./model-view.js";
import { partTitles } from "./parts.js";
import { keepingPlace } from "./place.js";
import { positionsView } from "./positions-view.js";
import { predictionView } from "./prediction-view.js";
import { clearReadout } from "./readout.js";
import { current, DEFAULTS, isOffered, keepAddress, settle, state, t, update, views } from "./state.js";

const VIEWS = {
  answer: answerView,
  experiments: experimentsView,
  model: modelView,
  positions: positionsView,
  attention: attentionView,
  heads: headsView,
  prediction: predictionView,
  decoding: decodingView,
  history: historyView,
};

function sentenceButton(sentence, index) {
  const attributes = {
    id: `sentence-${index}`,
    class: "sentence",
    "aria-pressed": index === state.sentence,
    onclick: () => update({ sentence: index, step: 0, word: -1, token: 0 }),
  };
  return el(
    "button",
    attributes,
    [sentence.source, el("i", {}, " → "), sentence.translation],
    sentence.added && el("small", {}, t("added")),
    sentence.given && el("small", {}, t("given")),
  );
}

// The added example waits below the tour, so that the tour stays in one place in every view.
const isAside = (sentence) => sentence.added && sentence !== current();

function header() {
  const language = state.language === "en" ? "zh" : "en";
  const theme = state.theme === "dark" ? "light" : "dark";
  return el(
    "header",
    {},
    el(
      "div",
      { class: "top" },
      el("h1", {}, t("title")),
      el("button", { id: "language", onclick: () => update({ language }) }, t("other-language")),
      el("button", { id: "theme", onclick: () => update({ theme }) }, t(theme)),
    ),
    facts.live && sentenceForm(),
    el(
      "div",
      { class: "sentences", role: "group", "aria-label": t("sentence") },
      facts.sentences.map((sentence, index) => !isAside(sentence) && sentenceButton(sentence, index)),
    ),
    current()?.is_in_another_script && prose(t("another-script"), "warning"),
    facts.without.length > 0 && prose(t("made-without", partTitles(facts.without)), "warning"),
  );
}

function tour() {
  const stops = views().map((view) =>
    el(
      "button",
      {
        id: `view-${view}`,
        "aria-current": view === state.view ? "step" : undefined,
        onclick: () => update({ view }),
      },
      t(`view-${view}`),
    ),
  );
  return el("nav", { id: "tour" }, stops);
}

function viewInUse() {
  const next = views()[views().indexOf(state.view) + 1];
  const onclick = () => update({ view: next }, "view");
  return el(
    "main",
    { id: "view", tabindex: -1, "aria-labelledby": "view-title" },
    el("h2", { id: "view-title", class: "unseen" }, t(`view-${state.view}`)),
    facts.sentences.map((each, index) => isAside(each) && isOffered(each) && sentenceButton(each, index)),
    VIEWS[state.view](),
    next && el("button", { id: "next", class: "primary", onclick }, t("next", t(`view-${next}`))),
  );
}

const byId = (id) => document.getElementById(id);
const sideScrollers = () => [...document.querySelectorAll("main .scrolls:not(#tree)")];
let drawnView;

// The reader keeps their place: the focus, and how far things are scrolled.
function render({ anchor, focus = document.activeElement.id } = {}) {
  const isSameView = drawnView === state.view;
  const sideways = isSameView ? sideScrollers().map((each) => each.scrollLeft) : [];
  drawnView = state.view;
  document.documentElement.lang = state.language === "zh" ? "zh-Hans" : "en";
  document.documentElement.style.colorScheme = state.theme;
  clearReadout();
  const body = current() ? [tour(), viewInUse(), el("footer", {}, t("footer", facts.model))] : [];
  keepingPlace(() => byId("app").replaceChildren(header(), ...body), isSameView);
  for (const [index, each] of sideScrollers().entries())
    if (sideways[index]) each.scrollLeft = sideways[index];
  const controls = document.querySelector("main > .controls"); // they may stick, in several rows
  document.documentElement.style.setProperty("--controls-height", `${controls?.offsetHeight ?? 0}px`);
  byId(anchor ?? focus)?.focus({ preventScroll: true });
  if (anchor) byId(anchor === "view" ? "tour" : anchor).scrollIntoView();
}

// Back and Forward change the view, but not the language or the theme.
async function followAddress(focus) {
  const look = { language: state.language, theme: state.theme };
  Object.assign(state, readAddress({ ...DEFAULTS, ...look }), focus !== undefined && look);
  if (!(await loadAddress(state))) return;
  Object.assign(state, addressOf(facts));
  settle();
  keepAddress();
  render({ focus });
}

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth && drawnView) render(); // the word lines depend on the width
  drawnWidth = innerWidth;
});
onAddressChange(followAddress);
document.addEventListener("render", (event) => render(event.detail ?? {}));
await followAddress();
if (state.typed) forgetThePost();
