// How positions are named. One of the decoder's is always "the token it reads → the token it writes".
import { facts } from "./data.js";
import { el } from "./dom.js";
import { range } from "./numbers.js";
import { current, t } from "./state.js";

const tokensOn = (stack, sentence) => sentence[stack === "encoder" ? "source_tokens" : "target_tokens"];

export const batchLength = (stack) =>
  Math.max(...facts.sentences.map((each) => tokensOn(stack, each).length));

export const realTokens = (stack, sentence = current()) =>
  tokensOn(stack, sentence).map((text, index, all) =>
    stack === "encoder" ? { text } : { text, read: all[index - 1] ?? t("start") },
  );

// With as much of the batch's padding as the page holds.
export function paddedTokens(stack, sentence = current()) {
  const real = realTokens(stack, sentence);
  const padding = Math.min(batchLength(stack) - real.length, facts.padding_shown);
  return [...real, ...range(padding).map(() => ({ text: t("pad"), pad: true }))];
}

export const tokenName = ({ text, read }) => (read === undefined ? text : `${read} → ${text}`);

export const tokenLabel = (token) =>
  el(
    "span",
    { class: token.pad ? "token pad" : "token", title: tokenName(token) },
    token.read !== undefined && [el("span", { class: "read" }, token.read), el("i", {}, " → ")],
    el("span", { class: "written" }, token.text),
  );

const ruler = el("canvas").getContext("2d");

// The width of a token's label, in type of so many pixels.
export function tokenWidth({ text, read }, pixels) {
  const widthIn = (weight, part) => {
    ruler.font = `${weight} ${pixels}px system-ui, sans-serif`;
    return ruler.measureText(part).width;
  };
  return read === undefined ? widthIn(400, text) : widthIn(400, `${read} → `) + widthIn(600, text);
}

export const positionLegend = () =>
  el(
    "p",
    { class: "aside", id: "legend" },
    el("span", { class: "chip" }, tokenLabel({ read: t("legend-read"), text: t("legend-written") })),
    t("legend", tokenName(realTokens("decoder")[0])),
  );

// The first character that is spelt in byte tokens, and those tokens.
function firstSpeltCharacter(tokens) {
  const byteTokens = tokens.filter((token) => /^<0x[0-9A-F]{2}>$/.test(token));
  const [character] = new TextDecoder().decode(Uint8Array.from(byteTokens, (token) => token.slice(1, -1)));
  return character && [character, byteTokens.slice(0, new TextEncoder().encode(character).length).join(" ")];
}

const aside = (id, text) => el("p", { class: "aside", id }, text);

function prefixNoteOf({ text, tokens }) {
  if (text === "<s>") return "opening-note";
  return tokens.length > 1 ? "prefix-note" : "tag-note";
}

export const forcedNote = () =>
  facts.forced > 0 && aside("forced-note", t("forced-note", current().target_tokens[0]));

// What a reader wouldn't guess about this sentence's tokens.
export function tokenNotes() {
  const sentence = current();
  const prefix = sentence.source_words.find((word) => word.kind === "prefix");
  const spelt = firstSpeltCharacter([...sentence.source_tokens, ...sentence.target_tokens]);
  return [
    prefix && aside("prefix-note", t(prefixNoteOf(prefix), prefix.text)),
    forcedNote(),
    spelt && aside("bytes-note", t("bytes-note", ...spelt)),
    facts.is_byte_level && aside("bytes-note", t("byte-level-note")),
  ];
}
