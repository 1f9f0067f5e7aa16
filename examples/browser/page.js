import {
  CancelledError,
  LatencyOptimisedTranslator,
  SupersededError,
  TranslatorBacking,
} from "./node_modules/@browsermt/bergamot-translator/translator.js";

const [files, source, translation, status] = ["files", "source", "translation", "status"].map((id) =>
  document.getElementById(id),
);
const PAIR = { from: "source", to: "target" }; // there is one model, so any names will do
let translator;

/** Hands the engine the chosen files, in place of its own registry of models. */
class ChosenFiles extends TranslatorBacking {
  async loadModelRegistery() {
    return [PAIR];
  }

  async loadTranslationModel() {
    const chosen = [...files.files].sort((one, other) => one.name.localeCompare(other.name));
    const read = (pattern) =>
      Promise.all(chosen.filter((file) => pattern.test(file.name)).map((file) => file.arrayBuffer()));
    const [model] = await read(/^model.*\.bin$/);
    const [shortlist = new ArrayBuffer(0)] = await read(/^lex.*\.bin$/);
    const vocabs = await read(/\.spm$/); // vocab, or srcvocab and then trgvocab
    if (!model || !vocabs.length) throw new Error("Choose the model's .bin file and its .spm files together.");
    return { model, shortlist, vocabs };
  }
}

async function translate() {
  if (!translator) return;
  try {
    const started = performance.now();
    const answer = await translator.translate({ ...PAIR, text: source.value, html: false });
    translation.value = answer.target.text;
    status.textContent = `Ready. That took ${Math.round(performance.now() - started)} ms.`;
  } catch (error) {
    if (error instanceof SupersededError || error instanceof CancelledError) return;
    translation.value = "";
    status.textContent = `It failed. ${error.message}`;
  }
}

files.addEventListener("change", () => {
  translator?.delete();
  translator = new LatencyOptimisedTranslator({}, new ChosenFiles());
  status.textContent = "Loading the model…";
  translate();
});
source.addEventListener("input", translate);
