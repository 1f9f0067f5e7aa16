// The choice of languages and of a model. It is kept in the address, so Back and reload keep it.
import { byId, lastingMemory } from "./dom.js";
import { languageName, languageOf, words } from "./words.js";

const FIELDS = ["source", "target", "model"];
const SHORT_CODES = { zh: "zh-Hans", zt: "zh-Hant", pb: "pt-BR" }; // which an address may have
const targetsOf = (model, source) => model.languages.find((each) => each.code === source)?.targets ?? [];

export class Pair {
  source = "";
  target = "";
  model = "";
  #server = { languages: [] }; // with the pairs that go through English
  #models = [];
  #names = new Map();
  #detected = null;
  #isTargetChosen = false;

  constructor(onChange) {
    const remembered = new URLSearchParams(location.search || lastingMemory.get("pair") || "");
    for (const name of FIELDS) {
      const value = remembered.get(name) ?? "";
      this[name] = name !== "model" && Object.hasOwn(SHORT_CODES, value) ? SHORT_CODES[value] : value;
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

  get canSwap() {
    return this.#targets(this.target).includes(this.knownSource);
  }

  nameOf(code) {
    return languageName(code, this.#names.get(code));
  }

  offer(languages, models, defaults) {
    this.#server = { languages };
    this.#models = models;
    this.#names = new Map(languages.map(({ code, name }) => [code, name]));
    if (!this.#sources().includes(this.source)) this.source = defaults.source.code;
    if (!this.#targets(this.source).includes(this.target)) this.target = defaults.target.code;
    this.#settle();
  }

  showDetected(code) {
    this.#detected = code;
    this.render();
  }

  // The target for a text that is in the present one already. One that the reader chose stays.
  targetOtherThan(language) {
    const targets = this.#targets(language).filter((code) => languageOf(code) !== languageOf(language));
    if (this.#isTargetChosen) return undefined;
    const familiar = [...navigator.languages.map(languageOf), "en", "zh"];
    return familiar.flatMap((each) => targets.filter((code) => languageOf(code) === each))[0] ?? targets[0];
  }

  choose(fields) {
    Object.assign(this, fields);
    this.#settle();
  }

  swap() {
    this.choose({ source: this.target, target: this.knownSource });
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
    byId("swap").disabled = !this.canSwap;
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
    return ["auto", ...this.#server.languages.filter((each) => each.targets.length).map((each) => each.code)];
  }

  #targets(source) {
    if (source !== "auto") return targetsOf(this.#server, source);
    return [...new Set(this.#server.languages.flatMap((each) => each.targets))];
  }

  #fittingModels() {
    const sourcesOf = (model) => model.languages.filter((each) => each.targets.includes(this.target));
    const sources = this.source === "auto" ? sourcesOf(this.#server).map(({ code }) => code) : [this.source];
    const fits = (model) => sources.every((source) => targetsOf(model, source).includes(this.target));
    return this.#models.filter(fits).map((model) => model.name);
  }
}
