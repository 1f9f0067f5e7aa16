// Requests to the server. Each one gives its reply, or throws a Problem.
import { tabMemory } from "./dom.js";

const NEEDS_A_CHANGE =
  /(key|too_long|too_large|over_limit|format|unreadable|damaged|encoding|no_text|password|scan|font)$/;
const PATIENCE_MILLISECONDS = 10_000;

export class Problem extends Error {
  constructor(code, details = {}) {
    super(code);
    Object.assign(this, details, { code: code === "key" && apiKey() ? "wrong_key" : code });
  }

  get isAboutTheKey() {
    return this.code.endsWith("key");
  }

  get isWorthRetrying() {
    return !NEEDS_A_CHANGE.test(this.code);
  }
}

// A bug of the page's own must not pass for something that the reader can mend.
export function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

const PROXY_CODES = { 413: "too_large", 429: "busy", 500: "failed", 504: "timed_out" };

// Long work is no fault, so a server is given up only when it doesn't answer /health either.
function watchServer(onSilence) {
  const ask = () =>
    fetch("health", { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) }).catch(
      onSilence,
    );
  return setInterval(ask, PATIENCE_MILLISECONDS);
}

async function request(path, options, read) {
  const silence = new AbortController();
  const watch = watchServer(() => silence.abort());
  try {
    const signal = AbortSignal.any([silence.signal, options.signal].filter(Boolean));
    const response = await fetch(path, { ...options, signal });
    if (response.ok) return await read(response);
    const reply = await response.json().catch(() => ({}));
    throw new Problem(reply.code ?? PROXY_CODES[response.status] ?? "unreachable", reply);
  } catch (error) {
    throw error instanceof Problem ? error : new Problem(silence.signal.aborted ? "silent" : "unreachable");
  } finally {
    clearInterval(watch);
  }
}

// The explainer's page reads the key from the same place.
export const apiKey = () => tabMemory.get("api-key") ?? "";

export const getJson = (path) => request(path, { cache: "no-store" }, (response) => response.json());

export function translateText(fields, signal) {
  const body = JSON.stringify({ ...fields, api_key: apiKey() });
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body, signal };
  return request("translate", options, (response) => response.json());
}

// The translation is fetched at once, so that it stays here when its link has expired.
export async function translateFile(file, fields, signal, onProgress) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...asForm(fields), file })) body.set(name, value);
  const options = { method: "POST", headers: { Accept: "application/x-ndjson" }, body, signal };
  const reply = await request("translate_file", options, (response) => lastLine(response, onProgress));
  if (reply.error) throw new Problem(reply.code, reply);
  const path = reply.translatedFileUrl.match(/download_file\/[^/]+$/)[0];
  return { ...reply, content: await request(path, { signal }, (response) => response.blob()) };
}

export const asForm = (fields) => ({
  ...fields,
  glossary: JSON.stringify(fields.glossary),
  api_key: apiKey(),
});

async function lastLine(response, onProgress) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let last;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (last of lines.map((line) => JSON.parse(line))) {
      if (last.progress) onProgress(last.progress);
    }
  }
  if (!last || last.progress) throw new Problem("unreachable");
  return last;
}
