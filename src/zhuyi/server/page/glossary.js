import { Problem } from "./api.js";

// In order of precedence, so that a term may hold a comma or an equals sign.
const SEPARATORS = [/\t/, /\s(?:=>?|->)\s/, /→|=>|->|[=＝]/, /[,，]/];

// Lines of a term and its translation, as typed or as pasted from a spreadsheet.
export function parseGlossary(text) {
  const terms = new Map();
  for (const [index, line] of text.split("\n").entries()) {
    if (!line.trim()) continue;
    const separator = SEPARATORS.find((each) => each.test(line.trim()));
    const sides = line.trim().split(separator);
    const [term, translation] = sides.map((side) => side.trim());
    if (sides.length !== 2 || !term || !translation) throw new Problem("glossary_line", { line: index + 1 });
    if ((terms.get(term) ?? translation) !== translation) throw new Problem("glossary_twice", { term });
    terms.set(term, translation);
  }
  return Object.fromEntries(terms);
}
