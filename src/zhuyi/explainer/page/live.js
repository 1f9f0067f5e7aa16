// What a page can do when `zhuyi serve` serves it: take a new sentence, and run any mix of changes.
import { facts, firstTrace, readTrace, useTrace } from "./data.js";
import { el } from "./dom.js";
import { current, redraw, state, t, update } from "./state.js";

const TRACES_KEPT = 6; // so that Back needn't wait for the model
const WORDED_ERRORS = ["too_long_to_explain", "key", "busy", "pair", "detected", "no_explainer"];

const traces = new Map(); // by `keyOf`, the latest last
// Every click draws the page anew, so the form's own state is kept here.
const form = { text: "", pair: "", status: undefined };
let latestLoad = 0;
let experimentUnderWay;

// The reader may change the page's language while a message shows, so it is worded when drawn.
class LiveError extends Error {
  constructor(key, value) {
    super(t(key, value));
    this.words = [key, value];
  }
}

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
    throw signal?.aborted ? error : new LiveError("no-server");
  });
  if (reply.ok) return reply;
  const { error, code } = await reply.json().catch(() => ({}));
  if (WORDED_ERRORS.includes(code)) throw new LiveError(`error-${code}`);
  throw new LiveError("refused", error ?? reply.status);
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

// What the address must hold to get a trace again. Several sentences can't be typed, so none do.
export function addressOf({ live, sentences }) {
  const [sentence, ...others] = sentences.filter((each) => !each.added);
  if (!live || !sentence || others.length) return { typed: "", pair: "", translation: "" };
  const translation = sentence.tree ? "" : sentence.translation;
  return { typed: sentence.source, pair: codesOf(live.directions[0]).join(" "), translation };
}

const keyOf = ({ typed, pair, translation }) => JSON.stringify([typed, pair, translation]);

function keep(trace) {
  const key = keyOf(addressOf(trace.facts));
  traces.delete(key);
  traces.set(key, trace);
  if (traces.size > TRACES_KEPT) traces.delete(traces.keys().next().value);
}

keep(firstTrace);

async function fetchTrace({ typed, pair, translation }, eitherWay) {
  Object.assign(form, { text: typed, status: ["running"] });
  redraw();
  const [source, target] = pair.split(" ");
  const reply = await post("explain", { q: typed, source, target, translation, either_way: eitherWay });
  return readTrace(new DOMParser().parseFromString(await reply.text(), "text/html"));
}

// Puts a sentence's trace in use. False if that failed, as the form then says, or was overtaken.
async function loadSentence(wanted, eitherWay = false) {
  const turn = ++latestLoad;
  try {
    const trace = traces.get(keyOf(wanted)) ?? (await fetchTrace(wanted, eitherWay));
    if (turn !== latestLoad) return false;
    keep(trace);
    useTrace(trace);
    Object.assign(form, { text: "", status: undefined });
    return true;
  } catch (error) {
    if (!(error instanceof LiveError)) throw error;
    if (turn === latestLoad) form.status = error.words;
    redraw();
    return false;
  }
}

// While the address's sentence is on its way, no other may pass for it.
export function loadAddress(wanted) {
  const { live } = facts;
  if (!live) return true;
  const asked = wanted.typed ? wanted : addressOf(firstTrace.facts);
  if (!wanted.typed) keep(firstTrace);
  if (!traces.has(keyOf(asked))) useTrace({ facts: { live, sentences: [], without: [] } });
  return loadSentence(asked);
}

function languageName(code) {
  try {
    return new Intl.DisplayNames(state.language, { type: "language" }).of(code);
  } catch {
    return code ?? "?"; // the model names no language, or one that isn't a standard tag
  }
}

// Unless the reader chooses the languages, the server turns the pair round to fit the text.
async function onsubmit(event) {
  event.preventDefault();
  const pair = form.pair || codesOf(facts.live.directions[0]).join(" ");
  const wanted = { typed: form.text.trim(), pair, translation: "" };
  if (wanted.typed && (await loadSentence(wanted, !form.pair)))
    update({ ...addressOf(facts), sentence: 0, word: -1, token: 0, step: 0 });
}

export function sentenceForm() {
  const field = (tag, name, attributes, children) => {
    const oninput = ({ target }) => Object.assign(form, { [name]: target.value });
    return Object.assign(el(tag, { id: `own-${name}`, oninput, ...attributes }, children), {
      value: form[name],
    });
  };
  const pairs = facts.live.directions.map((each) => [
    codesOf(each).join(" "),
    each.map(languageName).join(" → "),
  ]);
  if (!pairs.some(([value]) => value === form.pair)) form.pair = "";
  const options = [["", t("by-the-text")], ...pairs].map(([value, text]) => el("option", { value }, text));
  return el(
    "form",
    { id: "own", onsubmit },
    field("input", "text", { required: "", placeholder: t("own"), "aria-label": t("own") }),
    pairs.length > 1 && field("select", "pair", { "aria-label": t("languages") }, options),
    el("button", { id: "own-go", class: "primary" }, t("translate")),
    el("p", { id: "own-status", role: "status", class: "warning" }, form.status && t(...form.status)),
  );
}
