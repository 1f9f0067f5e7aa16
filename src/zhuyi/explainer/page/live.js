// What a page can do when `zhuyi serve` serves it: take a new sentence, and run any mix of changes.
import { facts, firstTrace, readTrace, useTrace } from "./data.js";
import { el } from "./dom.js";
import { current, state, t, update } from "./state.js";

let loaded = ""; // the key of the sentence whose trace is in use
let latestLoad = 0;
let experimentUnderWay;

// "und" is the standard code for a language that isn't stated.
const codesOf = (languages) => languages.map((code) => code ?? "und");

// The page's query names its model, where the server has several.
async function post(url, body, signal) {
  const key = sessionStorage.getItem("zhuyi-api-key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(url + location.search, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error(t("no-server"));
  });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  throw new Error(error ?? t("refused", reply.status));
}

// Resolves to the experiment, which the sentence then keeps. A newer call cancels this one.
export async function runLive(parts) {
  experimentUnderWay?.abort();
  experimentUnderWay = new AbortController();
  const sentence = current();
  const [source, target] = codesOf(facts.live.directions[0]);
  const request = { q: sentence.source, source, target, without: parts, target_ids: sentence.target_ids };
  const experiment = await (await post("explain/run", request, experimentUnderWay.signal)).json();
  sentence.experiments.push(experiment);
  return experiment;
}

// Puts a typed sentence's trace in use, or with no text the page's own. False if it was overtaken.
export async function loadSentence({ typed, pair }) {
  const key = firstTrace.facts.live && typed ? `${pair} ${typed}` : "";
  const turn = ++latestLoad;
  if (key === loaded) return true;
  let trace = firstTrace;
  if (key) {
    const [source, target] = pair.split(" ");
    const reply = await post("explain", { q: typed, source, target });
    trace = await readTrace(new DOMParser().parseFromString(await reply.text(), "text/html"));
  }
  if (turn !== latestLoad) return false;
  useTrace(trace);
  loaded = key;
  return true;
}

function languageName(code) {
  try {
    return new Intl.DisplayNames(state.language, { type: "language" }).of(code);
  } catch {
    return code ?? "?"; // the model names no language, or one that isn't a standard tag
  }
}

// `problem` is why the sentence in the address couldn't be loaded.
export function sentenceForm(problem) {
  const text = el("input", { id: "own-text", required: "", placeholder: t("own"), "aria-label": t("own") });
  const options = facts.live.directions.map(([source, target]) =>
    el(
      "option",
      { value: codesOf([source, target]).join(" ") },
      [source, target].map(languageName).join(" → "),
    ),
  );
  const pair = el("select", { id: "own-pair", "aria-label": t("languages") }, options);
  pair.hidden = options.length < 2;
  const status = el("p", { id: "own-status", role: "status", class: "warning" }, problem);

  async function onsubmit(event) {
    event.preventDefault();
    const wanted = { typed: text.value.trim(), pair: pair.value };
    if (!wanted.typed) return;
    status.textContent = t("running");
    try {
      if (await loadSentence(wanted)) update({ ...wanted, sentence: 0, word: -1, token: 0, step: 0 });
    } catch (error) {
      status.textContent = error.message;
    }
  }

  const button = el("button", { id: "own-go", class: "primary" }, t("translate"));
  return el("form", { id: "own", onsubmit }, text, pair, button, status);
}
