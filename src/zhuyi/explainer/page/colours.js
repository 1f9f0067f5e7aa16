// Colour scales that colour-blind readers can tell apart. Masks also differ by pattern.
import { range } from "./numbers.js";
import { state } from "./state.js";

const SCALES = {
  light: { zero: [247, 247, 244], negative: [33, 102, 172], positive: [200, 90, 10], weight: [70, 35, 140] },
  dark: { zero: [36, 39, 47], negative: [100, 175, 255], positive: [255, 165, 70], weight: [205, 180, 255] },
};

// `share` runs from -1 to 1. Weights have a scale of their own, from 0 to 1.
function colourOf(share, isWeight) {
  const scale = SCALES[state.theme];
  const end = isWeight ? scale.weight : share < 0 ? scale.negative : scale.positive;
  const amount = Math.min(Math.abs(share), 1);
  return scale.zero.map((start, channel) => start + (end[channel] - start) * amount);
}

export const cssColour = (share, isWeight) => `rgb(${colourOf(share, isWeight).join(" ")})`;

const palettes = new Map();

// The pixels for 201 shares, from -1 to 1.
export function paletteOf(isWeight) {
  const key = `${state.theme} ${isWeight}`;
  if (!palettes.has(key)) {
    const bytes = range(201).flatMap((index) => [...colourOf(index / 100 - 1, isWeight), 255]);
    palettes.set(key, new Uint32Array(new Uint8ClampedArray(bytes).buffer));
  }
  return palettes.get(key);
}

// Text on a strong colour is written in the page's background colour.
export const isStrongColour = (share) => Math.abs(share) > 0.6;

// The style of an element that is shaded by a weight or a probability.
export const shaded = (share) =>
  `background:${cssColour(share, true)};color:var(${isStrongColour(share) ? "--page" : "--ink"})`;
