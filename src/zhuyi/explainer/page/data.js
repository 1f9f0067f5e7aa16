// The trace: facts about the run, and its arrays.
import { range } from "./dom.js";

export const facts = JSON.parse(document.getElementById("facts").textContent);
export const config = facts.config;

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// The low bytes of all 16-bit floats, then their high bytes.
const planes = await inflate(document.getElementById("numbers").textContent);
const HALVES = Float32Array.from(range(65536), (bits) => {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  return (bits >> 15 ? -1 : 1) * (exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction);
});

export const traced = (name) => name in facts.arrays;

// The last two axes of an array, as rows. `leading` picks the sentence and the head.
export function rowsOf(name, ...leading) {
  const { shape, start, scale } = facts.arrays[name];
  const [rows, columns] = shape.slice(-2);
  const slice = shape
    .slice(0, -2)
    .reduce((index, size, axis) => index * size + (size > 1 ? leading[axis] : 0), 0);
  const high = planes.length / 2;
  return range(rows).map((row) => {
    const first = start + (slice * rows + row) * columns;
    const values = new Array(columns);
    for (let at = first; at < first + columns; at++)
      values[at - first] = scale * HALVES[planes[at] | (planes[high + at] << 8)];
    return values;
  });
}
