/** A tqdm bar, such as ` 45%|████▌     | 45/100 [00:04<00:05]`. */
const BAR = /(\d{1,3})%\|/;

/** A percentage that stands alone: not `-5%`, `1200%` or the `20%` of `a%20%b`. */
const PERCENTAGE = /(?<![\w.%+-])(\d{1,3}(?:\.\d+)?) ?%(?!\w)/;

/** The progress that a line of output reports, from 0 to 100. Null if it reports none. */
export function parseProgress(line: string): number | null {
  const match = BAR.exec(line) ?? PERCENTAGE.exec(line);
  if (!match) {
    return null;
  }
  const percent = Number(match[1]);
  return percent <= 100 ? percent : null;
}
