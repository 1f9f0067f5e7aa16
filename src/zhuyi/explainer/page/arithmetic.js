// The sums behind cells. A long one shows its first terms, and the total of the rest.
import { decimals, digits, total } from "./numbers.js";
import { t } from "./state.js";

const TERMS_SHOWN = 3;

// A term has one digit more than a result, so that the sum can be checked to its last digit.
export const term = (value) => digits(value, 4);

const operand = (value) => (value < 0 ? `(${term(value)})` : term(value));

function longSum(values, write) {
  const shown = values.length > TERMS_SHOWN + 1 ? TERMS_SHOWN : values.length;
  const terms = values.slice(0, shown).map((_, index) => write(index));
  const rest = values.slice(shown);
  return [...terms, ...(rest.length ? [t("more-terms", rest.length, term(total(rest)))] : [])].join(" + ");
}

export const sumOfProducts = (left, right) =>
  longSum(
    left.map((value, index) => value * right[index]),
    (index) => `${operand(left[index])}×${operand(right[index])}`,
  );

export const sumOfCells = (left, right) => (r, c) => `${term(left[r][c])} + ${operand(right[r][c])}`;

export function softmaxSum(scores, column) {
  const power = (score) => `exp(${decimals(score, 3)})`;
  const visible = scores.filter(Number.isFinite);
  return `${power(scores[column])} ÷ (${longSum(visible.map(Math.exp), (index) => power(visible[index]))})`;
}
