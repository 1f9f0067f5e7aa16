// Marian's WebAssembly engine as a side of firefox.py: a JSON request and answer on each line.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [engineFolder, files] = [process.argv[2], JSON.parse(process.argv[3])];
const { TranslatorBacking } = await import(pathToFileURL(join(engineFolder, "translator.js")));

class NoRegistry extends TranslatorBacking {
  async loadModelRegistery() {
    return [];
  }
}

const read = (path) => new Uint8Array(path ? readFileSync(path) : 0).buffer;
const pair = { from: "source", to: "target" };
const { worker, exports: engine } = await new NoRegistry().loadWorker();
await engine.loadTranslationModel(pair, {
  model: read(files.model),
  shortlist: read(files.shortlist),
  vocabs: [...new Set(files.vocabularies)].map(read),
  config: { "ssplit-mode": "sentence" },
});

for await (const request of createInterface({ input: process.stdin })) {
  const [started, cpuBefore, output] = [performance.now(), process.cpuUsage(), []];
  for (const batch of JSON.parse(request)) {
    const texts = batch.map((text) => ({ text, html: false, qualityScores: false }));
    const answers = await engine.translate({ models: [pair], texts });
    output.push(...answers.map((answer) => answer.target.text));
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  const seconds = { wall: (performance.now() - started) / 1e3, cpu: (user + system) / 1e6 };
  console.log(JSON.stringify([output, seconds]));
}
worker.terminate();
