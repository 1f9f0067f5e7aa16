// Translates what is typed. Only the translation of what stands there now can be used.
import { asForm, asProblem, Problem, translateText } from "./api.js";
import { byId, element, onTyped, tabMemory } from "./dom.js";
import { draw, forget } from "./marks.js";
import { languageOf, words } from "./words.js";

const MAX_CHARACTERS_FOR_ALTERNATIVES = 120;
const MAX_CHARACTERS_FOR_ALIGNMENT = 5000;

export class TextPanes {
  #page;
  #timer;
  #isComposing = false;
  #asking = null; // the AbortController of the request that is under way
  #shown = null; // { fields, reply, translation }, while that is of the present text
  #isSwapWaiting = false; // for the translation, which becomes the text
  #replacements = []; // { before, after, pair } for each Swap and Clear, to undo it

  constructor(page) {
    this.#page = page;
    byId("text").value ||= tabMemory.get("text") ?? "";
    byId("text").addEventListener("input", () => {
      this.#isSwapWaiting = false;
      this.#outdate();
    });
    for (const type of ["compositionstart", "compositionend"]) {
      byId("text").addEventListener(type, () => {
        this.#isComposing = type === "compositionstart";
      });
    }
    onTyped(byId("text"), () => this.translateSoon());
    byId("clear").onclick = () => {
      this.#replace("");
      byId("text").focus();
    };
    byId("swap").onclick = (event) => event.detail < 2 && this.#swap(); // a double click is one
    byId("undo").onclick = () => {
      this.#undo();
      byId("text").focus();
    };
    addEventListener("keydown", (event) => this.#onUndoKey(event));
    byId("copy").onclick = () => this.#copy();
    byId("result").addEventListener("keydown", (event) => this.#onResultKey(event));
    byId("explaining").addEventListener("formdata", ({ formData }) => {
      const { fields, translation } = this.#shown;
      for (const entry of Object.entries(asForm({ ...fields, translation }))) formData.set(...entry);
    });
  }

  get translation() {
    return this.#shown?.translation;
  }

  translateSoon() {
    this.#outdate();
    this.#timer = setTimeout(() => this.translate(), this.#page.settings?.frontendTimeout);
  }

  async translate(mayTurn = true) {
    this.#outdate();
    if (this.#isComposing) return;
    const { pair } = this.#page;
    const asking = new AbortController();
    this.#asking = asking;
    try {
      const fields = this.#fields(await this.#page.requireSettings());
      const reply = fields && (await translateText(fields, asking.signal));
      if (asking.signal.aborted) return;
      const detected = reply?.detectedLanguage?.confidence ? reply.detectedLanguage.language : null;
      const target = mayTurn && detected === fields?.target && pair.targetOtherThan(detected);
      if (target) {
        pair.choose({ target });
        return this.translate(false);
      }
      pair.showDetected(detected);
      this.#page.showProblem(null);
      this.#shown = reply && { fields, reply, translation: reply.translatedText };
    } catch (error) {
      if (asking.signal.aborted) return;
      pair.showDetected(null);
      this.#page.showProblem(asProblem(error));
    }
    this.#asking = null;
    byId("result").ariaBusy = "false";
    this.render();
    if (this.#isSwapWaiting) this.#swap();
  }

  render() {
    this.#renderTools();
    if (byId("result").ariaBusy === "true") return;
    const { fields, reply, translation = "" } = this.#shown ?? {};
    const rank = reply?.alternatives?.indexOf(translation) ?? -1; // only the best is aligned
    draw(
      { source: byId("text").value, target: translation },
      rank < 0 ? (reply ?? {}) : { warnings: reply.alternativeWarnings?.[rank] },
    );
    byId("result").lang = fields?.target ?? "";
    const others = reply ? [reply.translatedText, ...(reply.alternatives ?? [])] : [];
    const rows = others.filter((text) => text !== translation).map((text) => this.#alternativeRow(text));
    byId("alternatives").replaceChildren(...rows);
    byId("others").hidden = !rows.length;
  }

  #swap() {
    const { pair } = this.#page;
    this.#isSwapWaiting = byId("result").ariaBusy === "true";
    if (this.#isSwapWaiting || !pair.canSwap) return;
    this.#replace(this.translation ?? byId("text").value, () => pair.swap());
  }

  #replace(text, changePair) {
    const pair = changePair && this.#page.pair.fields;
    this.#replacements.push({ before: byId("text").value, after: text, pair });
    changePair?.();
    this.#setText(text);
  }

  // What was typed since then is the browser's to undo first.
  get #canUndo() {
    return this.#replacements.at(-1)?.after === byId("text").value;
  }

  #undo() {
    const { before, pair } = this.#replacements.pop();
    if (pair) this.#page.pair.choose(pair);
    this.#setText(before);
  }

  #onUndoKey(event) {
    const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
    if (!isUndo || !this.#canUndo || event.target.matches("#glossary, #key")) return;
    event.preventDefault();
    this.#undo();
  }

  #setText(text) {
    this.#isSwapWaiting = false;
    byId("text").value = text;
    this.translate();
  }

  #fields(settings) {
    const q = byId("text").value;
    const common = this.#page.commonFields();
    if (!q.trim()) return null;
    if ([...q].length > settings.charLimit) throw new Problem("too_long", { limit: settings.charLimit });
    const alternatives = q.length <= MAX_CHARACTERS_FOR_ALTERNATIVES ? 3 : 0;
    return { q, ...common, alternatives, alignment: q.length <= MAX_CHARACTERS_FOR_ALIGNMENT };
  }

  // Stops the work on the old text, and greys its translation until the new one comes.
  #outdate() {
    clearTimeout(this.#timer);
    this.#asking?.abort();
    this.#asking = this.#shown = null;
    tabMemory.set("text", byId("text").value);
    forget(byId("text").value);
    byId("result").ariaBusy = "true";
    byId("others").hidden = true;
    this.#renderTools();
  }

  #renderTools() {
    const { pair, settings } = this.#page;
    const length = [...byId("text").value].length;
    const counts = [length, settings?.charLimit]
      .filter(Boolean)
      .map((each) => each.toLocaleString(words.tag));
    byId("count").textContent = length ? counts.join(" / ") : "";
    byId("count").classList.toggle("over", length > settings?.charLimit);
    byId("clear").hidden = !length;
    byId("undo").hidden = !this.#canUndo;
    byId("explaining").hidden = !settings?.explainer;
    byId("copy").disabled = !this.#shown;
    const isOneLanguage = this.#shown && languageOf(pair.knownSource) === languageOf(pair.target);
    byId("explain").disabled = !this.#shown || (isOneLanguage && pair.source === "auto");
    const isWaiting = byId("result").ariaBusy === "true" && length > 0;
    byId("translator").classList.toggle("waiting", isWaiting);
    let note = "";
    if (this.translation === byId("text").value) {
      note = isOneLanguage ? words.alreadyIn(pair.nameOf(pair.target)) : words.unchanged;
    }
    byId("status").textContent = isWaiting ? words.translating : note;
  }

  #alternativeRow(text) {
    const onclick = () => {
      this.#shown.translation = text;
      this.render();
      byId("result").focus();
    };
    return element("li", {}, element("button", { type: "button", dir: "auto", onclick }, text));
  }

  #onResultKey(event) {
    if (!(event.ctrlKey || event.metaKey) || !this.#shown) return;
    const selection = getSelection();
    const hasSelection = !selection.isCollapsed && byId("result").contains(selection.anchorNode);
    if (event.key === "a") selection.selectAllChildren(byId("result"));
    else if (event.key === "c" && !hasSelection) this.#copy();
    else return;
    event.preventDefault();
  }

  async #copy() {
    try {
      await navigator.clipboard.writeText(this.translation);
    } catch {
      // Without TLS there is no clipboard object, but a selection can still be copied.
      getSelection().selectAllChildren(byId("result"));
      if (!document.execCommand("copy")) return;
    }
    byId("status").textContent = words.copied;
  }
}
