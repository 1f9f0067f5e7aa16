// Draws a text and its translation with their warnings, and marks the counterpart of a word.
import { byId, element } from "./dom.js";
import { words } from "./words.js";

const SIDES = { source: byId("mirror"), target: byId("result") };
const overlap = (a, b) => a[0] < b[1] && b[0] < a[1];

let pieces = { source: [], target: [] }; // each is { side, span, word, node }
let links = [];
let warnings = [];
let current = null;

// The server counts code points, and JavaScript counts UTF-16 units.
function inUnits(items, texts) {
  const starts = {};
  for (const side in SIDES) {
    starts[side] = [0];
    for (const character of texts[side]) starts[side].push(starts[side].at(-1) + character.length);
  }
  const converted = (item, side) => item[side]?.map((place) => starts[side][place]);
  return items.map((item) => ({
    ...item,
    source: converted(item, "source"),
    target: converted(item, "target"),
  }));
}

// Cuts a text wherever a word or a warning starts or ends.
function cut(side, text) {
  const segments = links.length ? [...new Intl.Segmenter([], { granularity: "word" }).segment(text)] : [];
  const wordSpans = segments
    .filter((each) => each.isWordLike)
    .map(({ index, segment }) => [index, index + segment.length]);
  const flagged = warnings.map((warning) => warning[side]).filter(Boolean);
  const places = [...new Set([0, text.length, ...wordSpans.flat(), ...flagged.flat()])].sort((a, b) => a - b);
  return places.slice(1).map((end, index) => {
    const span = [places[index], end];
    const className = flagged.some((each) => overlap(each, span)) ? "flagged" : "";
    const node = element("span", { className }, text.slice(...span));
    return { side, span, word: wordSpans.find((each) => overlap(each, span)), node };
  });
}

export function draw(texts, reply = {}) {
  links = inUnits(reply.alignment ?? [], texts);
  warnings = inUnits(reply.warnings ?? [], texts);
  for (const side in SIDES) {
    pieces[side] = cut(side, texts[side]);
    SIDES[side].replaceChildren(...pieces[side].map((piece) => piece.node));
  }
  byId("warnings").replaceChildren(...warnings.map(warningRow));
  byId("checks").hidden = !warnings.length;
  point(null);
}

// The text has changed, so nothing in it belongs to the translation that is still showing.
export function forget(sourceText) {
  point(null);
  [pieces, links, warnings] = [{ source: [], target: [] }, [], []];
  SIDES.source.textContent = sourceText;
  byId("checks").hidden = true;
}

function warningRow(warning) {
  const show = () => mark((piece) => warning[piece.side] && overlap(warning[piece.side], piece.span));
  const reveal = () => document.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
  const hide = () => point(null);
  const handlers = { onpointerenter: show, onfocus: show, onpointerleave: hide, onblur: hide };
  const onclick = () => {
    show();
    reveal();
  };
  return element(
    "li",
    {},
    element("button", { type: "button", onclick, ...handlers }, words.warning(warning)),
  );
}

function mark(isMarked) {
  for (const piece of [...pieces.source, ...pieces.target]) {
    piece.node.classList.toggle("marked", Boolean(isMarked(piece)));
  }
}

function point(piece) {
  current = piece;
  const other = piece?.side === "source" ? "target" : "source";
  const linked = piece?.word ? links.filter((link) => overlap(link[piece.side], piece.word)) : [];
  mark(({ side, word }) => {
    if (!linked.length || !word) return false;
    return side === other ? linked.some((link) => overlap(link[other], word)) : word === piece.word;
  });
  showTip(piece);
}

function showTip(piece) {
  const tip = byId("tip");
  const here = warnings.filter((each) => piece && each[piece.side] && overlap(each[piece.side], piece.span));
  tip.hidden = !here.length;
  if (tip.hidden) return;
  tip.textContent = here.map((warning) => words.warning(warning)).join("\n");
  tip.style.left = "0"; // so that it is measured at its full width
  const box = piece.node.getBoundingClientRect();
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(box.left, rightmost))}px`;
  tip.style.top = `${box.bottom + window.scrollY + 6}px`;
}

// The mirror lies under the text area, so the topmost element wouldn't do.
function pointAt(side, event) {
  const under = document.elementsFromPoint(event.clientX, event.clientY);
  const piece = pieces[side].find(({ node }) => under.includes(node)) ?? null;
  if (piece !== current) point(piece);
}

function pointAtCaret() {
  const caret = byId("text").selectionStart;
  const touching = pieces.source.filter(({ span }) => span[0] <= caret && caret <= span[1]);
  point(touching.findLast(({ word }) => word) ?? touching.at(-1) ?? null);
}

function stepThroughWords(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.shiftKey || event.altKey || event.metaKey) return;
  const stops = pieces.target.filter(({ word, node }) => word || node.classList.contains("flagged"));
  const next = stops[Math.max(0, Math.min(stops.indexOf(current) + step, stops.length - 1))];
  if (!next) return;
  event.preventDefault();
  next.node.scrollIntoView({ block: "nearest" });
  point(next);
}

for (const [side, surface] of Object.entries({ source: byId("text"), target: byId("result") })) {
  for (const type of ["pointermove", "click"])
    surface.addEventListener(type, (event) => pointAt(side, event));
  surface.addEventListener("pointerleave", (event) => event.pointerType === "touch" || point(null));
  surface.addEventListener("blur", () => point(null));
  surface.addEventListener("keydown", (event) => event.key === "Escape" && point(null));
}
byId("text").addEventListener("keyup", (event) => /^(Arrow|Home|End)/.test(event.key) && pointAtCaret());
byId("result").addEventListener("keydown", stepThroughWords);
