// The trace: facts about the run, and its arrays. A live page swaps it for another sentence's.
import { range } from "./numbers.js";

export let facts;
export let config;
let planes; // the low bytes of all numbers, then their middle bytes, then their high bytes

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export const readTrace = async (page) => ({
  facts: JSON.parse(page.getElementById("facts").textContent),
  planes: await inflate(page.getElementById("numbers").textContent),
});

export function useTrace(trace) {
  ({ facts, planes } = trace);
  config = facts.config;
}

export const firstTrace = await readTrace(document);
useTrace(firstTrace);

export const isTraced = (name) => `0/${name}` in facts.arrays;

export const isRemoved = (part) => facts.without.includes(part);

// The last two axes of one sentence's array, as rows. `head` is a place in facts.heads.
export function rowsOf(name, sentence, head) {
  const { shape, start } = facts.arrays[`${sentence}/${name}`];
  const [rows, columns] = shape.slice(-2);
  const first = start + (shape.length > 2 ? head * rows * columns : 0);
  const size = planes.length / 3;
  const bits = new Uint32Array(rows * columns);
  for (let index = 0, at = first; index < bits.length; index++, at++)
    bits[index] = (planes[at] << 8) | (planes[size + at] << 16) | (planes[2 * size + at] << 24);
  const values = new Float32Array(bits.buffer);
  return range(rows).map((row) => {
    const plain = new Array(columns);
    for (let column = 0; column < columns; column++) plain[column] = values[row * columns + column];
    return plain;
  });
}
