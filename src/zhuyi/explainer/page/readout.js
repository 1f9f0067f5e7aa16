// The bar at the edge of the window: a headline, and the arithmetic behind it.
import { el, fill } from "./dom.js";
import { t } from "./state.js";

const bar = document.getElementById("readout");
let subject; // the element that the bar speaks of
let release; // set while a cell is pinned

// The bar moves to the top of the window when it would cover its subject.
function keepClear() {
  const box = subject?.getBoundingClientRect();
  bar.classList.toggle("at-top", box?.bottom > innerHeight - bar.offsetHeight - 4 && box.top < innerHeight);
}

function showInBar(element, headline, detail, button) {
  subject = element;
  fill(bar, el("strong", {}, headline), el("span", {}, detail), button);
  keepClear();
}

export const isPinned = () => Boolean(release);

export function say(element, headline, detail) {
  if (!isPinned()) showInBar(element, headline, detail);
}

export function clearReadout() {
  release?.();
  release = subject = undefined;
  bar.replaceChildren();
}

// Pointing at other things changes nothing until the pin is taken out.
export function pin(element, headline, detail, onRelease) {
  release = onRelease;
  showInBar(element, headline, detail, el("button", { id: "unpin", onclick: clearReadout }, t("unpin")));
}

addEventListener("scroll", keepClear, { passive: true });
addEventListener("keydown", (event) => event.key === "Escape" && clearReadout());
