// Translates the files that are chosen or dropped, one after another.
import { asProblem, Problem, translateFile } from "./api.js";
import { byId, element } from "./dom.js";
import { applyWords, errorText, words } from "./words.js";

class FileRow {
  node = byId("file-row").content.firstElementChild.cloneNode(true);
  #file;
  #queue;
  #removed = new AbortController();
  #state = {}; // one of { progress }, { problem } and { reply, target }; empty while it waits
  #isSaved = false;

  constructor(file, queue) {
    this.#file = file;
    this.#queue = queue;
    this.#part(".again").onclick = () => queue.enqueue(this);
    for (const type of ["click", "auxclick", "contextmenu"]) {
      this.#part("a").addEventListener(type, () => {
        this.#isSaved = true;
      });
    }
    this.#part(".remove").onclick = () => {
      this.#removed.abort();
      URL.revokeObjectURL(this.#part("a").href);
      queue.remove(this);
    };
  }

  get problem() {
    return this.#state.problem;
  }

  get wouldBeLost() {
    return !this.problem && !this.#isSaved;
  }

  show(state) {
    this.#state = state;
    this.render();
  }

  // `choices` is a promise of the languages and the glossary, as they were when the file was given.
  async translate(page, choices) {
    const { signal } = this.#removed;
    try {
      const { fields, otherTarget, limit } = await choices;
      if (this.#file.size > limit) throw new Problem("too_large", { limit });
      this.show({ progress: { done: 0, total: 0 } });
      await this.#requireReadable();
      await this.#send(fields).catch((error) => {
        if (error.code !== "same_language" || fields.source !== "auto" || !otherTarget) throw error;
        return this.#send({ ...fields, target: otherTarget, model: "" });
      });
    } catch (error) {
      if (signal.aborted) return;
      const problem = asProblem(error);
      if (problem.isAboutTheKey) page.showProblem(problem);
      this.show({ problem });
      this.node.scrollIntoView({ block: "nearest" });
    }
  }

  async #send(fields) {
    const onProgress = (progress) => this.show({ progress });
    const reply = await translateFile(this.#file, fields, this.#removed.signal, onProgress);
    Object.assign(this.#part("a"), { href: URL.createObjectURL(reply.content), download: reply.name });
    this.show({ reply, target: fields.target });
  }

  render() {
    const { progress, problem, reply, target } = this.#state;
    applyWords(this.node);
    this.node.classList.toggle("failed", Boolean(problem));
    this.#part("strong").textContent = reply?.name ?? this.#file.name;
    this.#part("a").hidden = !reply;
    this.#part(".again").hidden = !problem?.isWorthRetrying;
    const bar = this.#part("progress");
    bar.hidden = !progress;
    if (progress?.total) bar.value = progress.done / progress.total;
    else bar.removeAttribute("value");

    let status = words.waiting;
    if (progress) status = progress.total ? words.percent(bar.value) : words.reading;
    if (problem) status = errorText(problem);
    if (reply)
      status = words[reply.mostlyInTarget ? "mostlyIn" : "translatedInto"](this.#queue.nameOf(target));
    if (this.#part("p").textContent !== status) this.#part("p").textContent = status;
    this.#renderWarnings(reply ?? {});
  }

  #renderWarnings({ warnings = [], warningCount = 0 }) {
    const lines = warnings.map((each) => (each.place ? words.place(each.place) : "") + words.warning(each));
    if (warningCount > warnings.length) lines.push(words.unlisted(warningCount - warnings.length));
    this.#part("details").hidden = !warningCount;
    this.#part("summary").textContent = words.toCheck(warningCount);
    this.#part("ul").replaceChildren(...lines.map((line) => element("li", {}, line)));
  }

  // Otherwise a dropped folder would look like a failure of the network.
  async #requireReadable() {
    try {
      await this.#file.stream().getReader().read();
    } catch {
      throw new Problem("unreadable");
    }
  }

  #part(selector) {
    return this.node.querySelector(selector);
  }
}

export class FileQueue {
  #page;
  #rows = new Set();
  #last = Promise.resolve();

  constructor(page) {
    this.#page = page;
    byId("choose").onclick = () => byId("file").click();
    byId("file").onchange = () => {
      this.#add(byId("file").files);
      byId("file").value = "";
    };
    const onFileDrag = (type, handle) =>
      window.addEventListener(type, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        byId("dropping").hidden = type === "drop" || (type === "dragleave" && !event.relatedTarget);
        handle?.(event.dataTransfer.files);
      });
    addEventListener("beforeunload", (event) => {
      if ([...this.#rows].some((row) => row.wouldBeLost)) event.preventDefault();
    });
    onFileDrag("dragover");
    onFileDrag("dragleave");
    onFileDrag("drop", (files) => this.#add(files));
  }

  nameOf(code) {
    return this.#page.pair.nameOf(code);
  }

  enqueue(row) {
    row.show({});
    const choices = this.#presentChoices();
    choices.catch(() => {}); // the row shows the problem when its turn comes
    this.#last = this.#last.then(() => row.translate(this.#page, choices)).catch(reportError);
  }

  remove(row) {
    this.#rows.delete(row);
    row.node.remove();
    byId("choose").focus();
  }

  retryWithKey() {
    for (const row of this.#rows) if (row.problem?.isAboutTheKey) this.enqueue(row);
  }

  render() {
    for (const row of this.#rows) row.render();
  }

  async #presentChoices() {
    const { fileByteLimit: limit } = await this.#page.requireSettings();
    const fields = this.#page.commonFields();
    return { fields, otherTarget: this.#page.pair.targetOtherThan(fields.target), limit };
  }

  #add(files) {
    for (const row of [...files].map((file) => new FileRow(file, this))) {
      this.#rows.add(row);
      this.enqueue(row);
      byId("files").append(row.node);
      row.node.scrollIntoView({ block: "nearest" });
    }
  }
}
