/** Finds which cells of two versions of a notebook are the same cell. */

import type { ICell } from '@jupyterlab/nbformat';

export function sourceOf(cell: ICell): string {
  return [cell.source].flat().join('');
}

export function haveSameSource(one: ICell, other: ICell): boolean {
  return one.cell_type === other.cell_type && sourceOf(one) === sourceOf(other);
}

/**
 * For each cell of `next`, its index in `previous`, or undefined if it is new.
 *
 * Older notebooks have no ids, and Jupytext makes up new ones at each reading. Their cells are
 * found by their source, and then by their place.
 */
export function align(previous: ICell[], next: ICell[]): (number | undefined)[] {
  const found = next.map((): number | undefined => undefined);
  const free = new Set(previous.keys());
  const pair = (index: number, old: number | undefined) => {
    const isFree = old !== undefined && found[index] === undefined && free.delete(old);
    if (isFree) {
      found[index] = old;
    }
    return isFree;
  };
  const pairIfSame = (index: number, old: number) => {
    const [cell, oldCell] = [next[index], previous[old]];
    return !!cell && !!oldCell && haveSameSource(cell, oldCell) && pair(index, old);
  };

  const byId = new Map(previous.map((cell, index) => [cell.id, index]));
  next.forEach((cell, index) => cell.id && pair(index, byId.get(cell.id)));
  const hasIds = free.size < previous.length;

  // From both ends first, so that equal cells keep their order.
  next.every((_, step) => pairIfSame(step, step));
  next.every((_, step) => pairIfSame(next.length - 1 - step, previous.length - 1 - step));
  next.forEach((_, index) => [...free].some(old => pairIfSame(index, old)));
  if (!hasIds) {
    next.forEach((_, index) => pair(index, index ? (found[index - 1] ?? -2) + 1 : 0));
  }
  return found;
}

/** The longest run of rising values. The cells that are not in it have moved. */
export function longestRising(values: number[]): Set<number> {
  const ends: number[] = [];
  const before = new Map<number, number | undefined>();
  for (const value of values) {
    const larger = value > (ends[ends.length - 1] ?? -1) ? -1 : ends.findIndex(end => end > value);
    const place = larger < 0 ? ends.length : larger;
    before.set(value, ends[place - 1]);
    ends[place] = value;
  }
  const run = new Set<number>();
  for (let value = ends.pop(); value !== undefined; value = before.get(value)) {
    run.add(value);
  }
  return run;
}
