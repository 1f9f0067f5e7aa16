// The page's own words, in the reader's language.
import { chinese } from "./chinese.js";
import { lastingMemory } from "./dom.js";
import { english } from "./english.js";

const wanted = [lastingMemory.get("locale"), ...navigator.languages].find((tag) => /^(en|zh)\b/i.test(tag));

export let words = /^zh/i.test(wanted) ? chinese : english;

export function switchLocale() {
  words = words === english ? chinese : english;
  lastingMemory.set("locale", words.tag);
}

export function applyWords(root = document) {
  document.documentElement.lang = words.tag;
  for (const each of root.querySelectorAll("[data-words]")) each.textContent = words[each.dataset.words];
  for (const each of root.querySelectorAll("[data-label]")) each.ariaLabel = words[each.dataset.label];
  for (const each of root.querySelectorAll(".icon[data-label]")) each.title = each.ariaLabel;
  for (const each of root.querySelectorAll("[data-placeholder]")) {
    each.setAttribute("placeholder", words[each.dataset.placeholder]);
  }
}

// Without its script or region.
export const languageOf = (code) => code?.split("-")[0];

// `fallback` is the server's English name, for the languages that the browser has no name for.
export function languageName(code, fallback = code) {
  if (code === "und") return words.unnamed;
  try {
    const names = new Intl.DisplayNames(words.tag, { type: "language", fallback: "none" });
    return names.of(code) ?? fallback;
  } catch {
    return fallback;
  }
}

function inBytes(limit) {
  const [unit, size] = limit >= 1e6 ? ["MB", 1e6] : ["kB", 1e3];
  return `${Math.floor((10 * limit) / size) / 10} ${unit}`;
}

// `problem` is the server's error, or one of the page's own in the same shape.
export function errorText(problem) {
  const details = {
    name: problem.language && languageName(problem.language),
    size: problem.limit && inBytes(problem.limit),
  };
  return (words.errors[problem.code] ?? words.errors.other)({ ...problem, ...details });
}
