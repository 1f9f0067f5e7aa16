// The choice of languages and of a model. It is kept in the address, so Back and reload keep it.
import { byId, lastingMemory } from "./dom.js";
import { languageName, languageOf, words } from "./words.js";

const FIELDS = ["source", "target", "model"];
const targetsOf = (model, source) => model.languages.find((each) => each.code === source)?.targets ?? [];

export class Pair {
  source = "";
  target = "";
  model = "";
  #models = [];
  #names = new Map();
  #detected = null;
  #isTargetChosen = false;

  constructor(onChange) {
    const remembered = new URLSearchParams(location.search || lastingMemory.get("pair") || "");
    for (const name of FIELDS) {
      this[name] = remembered.get(name) ?? "";
      byId(name).addEventListener("change", () => {
        this[name] = byId(name).value;
        this.#isTargetChosen ||= name === "target";
        this.#settle();
        onChange();
      });
    }
  }

  // The server picks the model, unless there is a choice for the reader to see.
  get fields() {
    return { source: this.source, target: this.target, model: byId("model-row").hidden ? "" : this.model };
  }

  get knownSource() {
    return this.source === "auto" ? this.#detected : this.source;
  }

  nameOf(code) {
    return languageName(code, this.#names.get(code));
  }

  offer(models, defaults) {
    this.#models = models;
    this.#names = new Map(models.flatMap((model) => model.languages.map(({ code, name }) => [code, name])));
    if (!this.#sources().includes(this.source)) this.source = defaults.source.code;
    if (!this.#targets(this.source).includes(this.target)) this.target = defaults.target.code;
    this.#settle();
  }

  showDetected(code) {
    this.#detected = code;
    this.render();
  }

  // For a text that is in the target language already. A target that the reader chose stays.
  turnAwayFrom(language) {
    const targets = this.#targets(language).filter((code) => languageOf(code) !== language);
    if (this.#isTargetChosen || !targets.length) return false;
    const familiar = [...navigator.languages.map((tag) => tag.split("-")[0]), "en", "zh"];
    this.target = familiar.find((code) => targets.includes(code)) ?? targets[0];
    this.#settle();
    return true;
  }

  swap() {
    [this.source, this.target] = [this.target, this.knownSource];
    this.#settle();
  }

  render() {
    const option = (code) => new Option(this.nameOf(code), code);
    const sorted = (codes) => codes.map(option).sort((a, b) => a.text.localeCompare(b.text, words.tag));
    const detect = new Option(
      this.#detected ? words.detected(this.nameOf(this.#detected)) : words.detect,
      "auto",
    );
    const models = this.#fittingModels().map((name) => new Option(name, name));
    this.#fill("source", [detect, ...sorted(this.#sources().slice(1))]);
    this.#fill("target", sorted(this.#targets(this.source)));
    this.#fill("model", models);
    byId("model-row").hidden = models.length < 2;
    byId("swap").disabled = !this.#targets(this.target).includes(this.knownSource);
  }

  #fill(name, options) {
    const listed = (all) => [...all].map((each) => each.value + each.text).join();
    // Replacing the options would close a list that is open.
    if (listed(byId(name).options) !== listed(options)) byId(name).replaceChildren(...options);
    byId(name).value = this[name];
  }

  #settle() {
    const targets = this.#targets(this.source);
    if (!targets.includes(this.target)) this.target = targets[0];
    const models = this.#fittingModels();
    if (!models.includes(this.model)) this.model = models[0] ?? "";
    this.render();
    const query = new URLSearchParams(Object.entries(this.fields).filter(([, value]) => value));
    history.replaceState(null, "", `?${query}`);
    lastingMemory.set("pair", query);
  }

  #sources() {
    const languages = this.#models.flatMap((model) => model.languages);
    return ["auto", ...new Set(languages.filter((each) => each.targets.length).map((each) => each.code))];
  }

  #targets(source) {
    const all = this.#models.flatMap((model) =>
      source === "auto" ? model.languages.flatMap((each) => each.targets) : targetsOf(model, source),
    );
    return [...new Set(all)];
  }

  #fittingModels() {
    const sourcesOf = (model) => model.languages.filter((each) => each.targets.includes(this.target));
    const sources =
      this.source === "auto" ? this.#models.flatMap(sourcesOf).map(({ code }) => code) : [this.source];
    const fits = (model) => sources.every((source) => targetsOf(model, source).includes(this.target));
    return this.#models.filter(fits).map((model) => model.name);
  }
}
