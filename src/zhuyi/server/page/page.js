// Joins the parts of the page: the languages, the text, the files, the glossary and the key.
import { apiKey, getJson, Problem } from "./api.js";
import { byId, lastingMemory, onTyped, tabMemory } from "./dom.js";
import { FileQueue } from "./files.js";
import { parseGlossary } from "./glossary.js";
import { Pair } from "./pair.js";
import { TextPanes } from "./text.js";
import { applyWords, errorText, switchLocale, words } from "./words.js";

class Page {
  settings = null;
  pair = new Pair(() => this.text.translate());
  text = new TextPanes(this);
  files = new FileQueue(this);
  #problem = null;
  #connecting;

  constructor() {
    byId("key").value = apiKey();
    byId("key").oninput = () => tabMemory.set("api-key", byId("key").value.trim());
    byId("key-row").onsubmit = async (event) => {
      event.preventDefault();
      await this.connect();
      this.files.retryWithKey();
    };
    byId("glossary").value ||= lastingMemory.get("glossary") ?? "";
    onTyped(byId("glossary"), () => {
      lastingMemory.set("glossary", byId("glossary").value);
      this.#renderTerms();
      this.text.translateSoon();
    });
    byId("retry").onclick = () => this.connect();
    byId("locale").onclick = () => {
      switchLocale();
      this.render();
    };
    this.render();
  }

  // Also after a failure, since the server may have come back with other models, or with a key.
  async connect() {
    this.showProblem(null);
    this.#connecting = this.#readSettings();
    await this.text.translate();
  }

  async #readSettings() {
    const paths = ["frontend/settings", "languages", "models"];
    const [settings, languages, models] = await Promise.all(paths.map(getJson)).catch(() => []);
    if (settings) {
      this.settings = settings;
      this.pair.offer(languages, models, settings.language);
      byId("key-row").hidden = !settings.keyRequired;
      byId("file").accept = settings.supportedFilesFormat.join();
    }
  }

  async requireSettings() {
    await this.#connecting;
    if (!this.settings) throw new Problem("unreachable");
    return this.settings;
  }

  commonFields() {
    return { ...this.pair.fields, glossary: parseGlossary(byId("glossary").value) };
  }

  showProblem(problem) {
    this.#problem = problem;
    byId("problem").hidden = !problem;
    byId("error").textContent = problem ? errorText(problem) : "";
    byId("retry").hidden = !problem?.isWorthRetrying || /^(detected|glossary)/.test(problem.code);
    if (problem?.isAboutTheKey) byId("key-row").hidden = false;
    byId("notices").classList.toggle("pinned", Boolean(problem));
  }

  render() {
    applyWords();
    for (const part of [this.pair, this.text, this.files]) part.render();
    this.showProblem(this.#problem);
    this.#renderTerms();
  }

  #renderTerms() {
    const lines = byId("glossary").value.split("\n");
    const count = lines.filter((line) => line.trim()).length;
    byId("terms").textContent = count ? words.terms(count) : "";
  }
}

new Page().connect();
