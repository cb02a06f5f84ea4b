/** Finds the LaTeX in a text. */

const BODY = String.raw`[^]{1,20000}?`;

/** An amount, and then words with no operator, as in "$45 (in US$)". */
const PRICE = String.raw`\d[\d.,]*\w?\s(?=[^$]*?[a-zA-Z]{2})[^$\\^_=<>+*]*\$`;

const FORMULA = new RegExp(
  [
    String.raw`\$\$(?<block>${BODY})\$\$`,
    String.raw`\\\[(?<bracketed>${BODY})\\\]`,
    String.raw`(?<environment>\\begin\{(?<name>\w+\*?)\}${BODY}\\end\{\k<name>\})`,
    String.raw`\\\((?<parenthesized>${BODY})\\\)`,
    // So that "$5 and $10" stays text, no space is inside the signs, and no digit comes after.
    String.raw`(?<!\\)\$(?<inline>(?!\s|${PRICE})[^$]+(?<![\s\\])| [^$]*[\\^_=][^$]* )\$(?!\d)`
  ].join('|'),
  'g'
);

/** A formula, and where it stands in its text, with its delimiters. */
export interface IFormula {
  start: number;
  end: number;
  latex: string;
  /** Whether it has a line of its own. */
  isBlock: boolean;
}

export function findFormulas(text: string): IFormula[] {
  return [...text.matchAll(FORMULA)].map(({ 0: whole, index, groups = {} }) => {
    const block = groups.block ?? groups.bracketed ?? groups.environment;
    return {
      start: index,
      end: index + whole.length,
      latex: block ?? groups.parenthesized ?? groups.inline ?? '',
      isBlock: block !== undefined
    };
  });
}
