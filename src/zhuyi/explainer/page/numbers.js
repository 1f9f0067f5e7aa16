// Small sums, and how numbers are written.

export const range = (count) => Array.from({ length: count }, (_, index) => index);

export const total = (values) => values.reduce((sum, value) => sum + value, 0);

export const mean = (values) => total(values) / values.length;

export const added = (left, right) => left.map((row, r) => row.map((value, c) => value + right[r][c]));

export const meanOfMatrices = (matrices) =>
  matrices.reduce(added).map((row) => row.map((value) => value / matrices.length));

export function softmax(scores) {
  const largest = Math.max(...scores);
  const powers = scores.map((score) => Math.exp(score - largest));
  const sum = total(powers);
  return powers.map((power) => power / sum);
}

const withMinus = (text) => text.replace(/-/g, "−").replace("Infinity", "∞");

// So many significant digits.
export function digits(value, count = 3) {
  const size = Math.abs(value);
  const isExtreme = size !== 0 && (size < 1e-3 || size >= 1e6);
  return withMinus(isExtreme ? value.toExponential(count - 1) : String(Number(value.toPrecision(count))));
}

export const decimals = (value, count = 2) => withMinus(value.toFixed(count).replace(/^-(?=[0.]+$)/, ""));

export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(share < 0.0995 || (share >= 0.995 && share < 0.9995) ? 1 : 0)}%`;
}
