// The likeliest tokens after each decoder layer.
import { shaded } from "./colours.js";
import { el, prose, section } from "./dom.js";
import { percent } from "./numbers.js";
import { current, state, t, update } from "./state.js";
import { forcedNote, positionLegend, realTokens, tokenLabel } from "./tokens.js";

const guess = ({ token, p, chosen }) =>
  el(
    "span",
    { class: "guess", style: shaded(p) },
    el(chosen ? "b" : "span", { title: token }, token, chosen && " ✓"),
    el("small", {}, percent(p)),
  );

export function predictionView() {
  const layers = current().predictions;
  const rows = realTokens("decoder").map((token, position) => {
    const isOpen = position === state.token;
    const onclick = () => update({ token: position });
    return el(
      "tr",
      { class: isOpen ? "open" : undefined, onclick },
      el("th", {}, el("button", { id: `token-${position}`, "aria-expanded": isOpen }, tokenLabel(token))),
      layers.map((layer) => el("td", {}, layer[position].slice(0, isOpen ? undefined : 1).map(guess))),
    );
  });
  const heading = layers.map((_, layer) => el("td", {}, t("after-layer", layer + 1)));
  const table = el(
    "table",
    { class: "predictions", style: `--layers:${layers.length}` },
    el("thead", {}, el("tr", {}, el("td"), heading)),
    el("tbody", {}, rows),
  );
  return section(
    "prediction",
    t("prediction-title"),
    t("prediction-intro"),
    positionLegend(),
    forcedNote(),
    el("div", { class: "scrolls" }, table),
    prose(t("prediction-caveat"), "aside"),
  );
}
