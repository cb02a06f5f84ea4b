/** Merges a notebook's newer file into what is on the screen. It loses the text of neither. */

import type { ICell, ICodeCell } from '@jupyterlab/nbformat';
import { JSONExt, type PartialJSONValue } from '@lumino/coreutils';
import { align, haveSameSource, longestRising, sourceOf } from './align';

/** A cell's metadata on its last run. If that was an agent's, it has the ids. */
export const OUTPUTS_MARK = 'execution';

/** A cell, with the id that it has in Lab's model. */
export interface IKnownCell {
  id: string;
  cell: ICell;
  /** Whether the person's kernel is executing it. */
  isRunning?: boolean;
}

/** One cell of the result. */
export interface IMergedCell {
  cell: ICell;
  isRunning?: boolean;
  /** The cell on the screen that it is, if any. */
  id?: string;
  /** The cell of the file that it stands for, if any. */
  fileIndex?: number;
  /** Whether Lab must make it anew, as its place or its type has changed. */
  isRemade?: boolean;
}

export interface IMerge {
  cells: IMergedCell[];
  /** For each cell of the file, the id that it had when the file was last loaded or saved. */
  baseIds: (string | undefined)[];
  /** Cells that both sides changed. The file's version follows the person's as a new cell. */
  conflictCount: number;
}

/** `base` is the file as it was last loaded or saved. */
export function merge(base: IKnownCell[], shown: IKnownCell[], file: ICell[]): IMerge {
  const baseIndexes = align(
    base.map(known => known.cell),
    file
  );
  const inPlace = longestRising(baseIndexes.filter(index => index !== undefined));
  const stillInFile = new Set(baseIndexes);
  const deleted = new Map(base.filter((_, i) => !stillInFile.has(i)).map(b => [b.id, b.cell]));
  const cells: IMergedCell[] = shown
    .filter(({ id, cell }) => !haveSameSource(deleted.get(id) ?? NO_CELL, cell))
    .map(known => ({ ...known }));
  const byId = new Map(cells.map(entry => [entry.id, entry]));
  let conflictCount = 0;
  let previous: IMergedCell | undefined;
  const place = (entry: IMergedCell) => {
    cells.splice(previous ? cells.indexOf(previous) + 1 : 0, 0, entry);
    previous = entry;
  };

  file.forEach((theirs, fileIndex) => {
    const baseIndex = baseIndexes[fileIndex] ?? -1;
    const original = base[baseIndex];
    const mine = original && byId.get(original.id);
    if (!original || !mine) {
      if (!original || !haveSameSource(original.cell, theirs)) {
        place({ cell: theirs, fileIndex });
      }
      return;
    }
    if (!inPlace.has(baseIndex)) {
      cells.splice(cells.indexOf(mine), 1);
      place(mine);
    }
    previous = mine;
    const merged = mergeCell(original.cell, mine.cell, theirs, mine.isRunning);
    if (merged) {
      mine.isRemade ||= merged.cell_type !== mine.cell.cell_type;
      Object.assign(mine, { cell: merged, fileIndex });
    } else {
      conflictCount++;
      place({ cell: theirs, fileIndex });
    }
  });
  markMoved(cells, shown);
  return { cells, baseIds: baseIndexes.map(index => base[index ?? -1]?.id), conflictCount };
}

/** The one range in which two texts differ: where it starts, where it ends in each. */
export function changedRange(old: string, text: string): [number, number, number] {
  const shorter = Math.min(old.length, text.length);
  let [start, same] = [0, 0];
  while (start < shorter && old[start] === text[start]) {
    start++;
  }
  while (start + same < shorter && old[old.length - 1 - same] === text[text.length - 1 - same]) {
    same++;
  }
  // The two halves of a character such as an emoji must stay together.
  start -= Number(/[\ud800-\udbff]/.test(old[start - 1] ?? ''));
  same -= Number(same > 0 && /[\udc00-\udfff]/.test(old[old.length - same] ?? ''));
  return [start, old.length - same, text.length - same];
}

/** Undefined unless a line break lies between the two changes. */
export function mergeText(base: string, mine: string, theirs: string): string | undefined {
  if (mine === base || theirs === base || mine === theirs) {
    return mine === base ? theirs : mine;
  }
  for (const [first, second] of [
    [mine, theirs],
    [theirs, mine]
  ] as const) {
    const [, firstEnd, endInFirst] = changedRange(base, first);
    const [secondStart] = changedRange(base, second);
    if (base.slice(firstEnd, Math.max(firstEnd, secondStart)).includes('\n')) {
      return first.slice(0, endInFirst) + second.slice(firstEnd);
    }
  }
  return undefined;
}

/** The same, in as many ranges as the lines that both have once allow. The last comes first. */
export function changedRanges(old: string, text: string): [number, number, string][] {
  const [start, oldEnd, end] = changedRange(old, text);
  const [removed, added] = [old.slice(start, oldEnd), text.slice(start, end)];
  const isOnceIn = (part: string, line: string) =>
    part.includes(line) && part.indexOf(line) === part.lastIndexOf(line);
  const lines = removed
    .split('\n')
    .slice(1, -1)
    .map(line => `\n${line}\n`);
  const shared = lines.find(line => isOnceIn(removed, line) && isOnceIn(added, line));
  if (!shared) {
    return removed || added ? [[start, oldEnd, added]] : [];
  }
  const [at, newAt] = [removed.indexOf(shared), added.indexOf(shared)];
  const shifted = (by: number, ranges: [number, number, string][]) =>
    ranges.map(([from, to, value]): [number, number, string] => [from + by, to + by, value]);
  return [
    ...shifted(start + at, changedRanges(removed.slice(at), added.slice(newAt))),
    ...shifted(start, changedRanges(removed.slice(0, at), added.slice(0, newAt)))
  ];
}

/** A running cell would lose the rest of its output, so the others move around it. */
function markMoved(cells: IMergedCell[], shown: IKnownCell[]): void {
  const places = new Map<string | undefined, number>(shown.map(({ id }, index) => [id, index]));
  const placeOf = (entry: IMergedCell) => places.get(entry.id) ?? -1;
  const old = cells.filter(entry => entry.id && !entry.isRemade);
  const pinnedAt = old.findIndex(entry => entry.isRunning);
  const pinned = old[pinnedAt];
  const mayStay = old.filter(
    (entry, index) => !pinned || index < pinnedAt === placeOf(entry) < placeOf(pinned)
  );
  const staying = longestRising(mayStay.map(placeOf));
  old.forEach(entry => (entry.isRemade = !staying.has(placeOf(entry))));
}

const NO_CELL = { cell_type: '', source: '', metadata: {} } as ICell;

function mergeCell(base: ICell, mine: ICell, theirs: ICell, isRunning = false): ICell | undefined {
  const source = mergeText(sourceOf(base), sourceOf(mine), sourceOf(theirs));
  if (source === undefined) {
    return undefined;
  }
  const metadata = { ...mine.metadata };
  for (const key of Object.keys({ ...base.metadata, ...theirs.metadata })) {
    if (key !== 'trusted' && key !== OUTPUTS_MARK && differ(base.metadata, theirs.metadata, key)) {
      metadata[key] = theirs.metadata[key];
    }
  }
  const pick = (key: string) => (differ(base, theirs, key) ? theirs : mine)[key];
  const cell = { ...mine, source, metadata, cell_type: pick('cell_type') } as ICell;
  cell.attachments = pick('attachments');
  const isGettingOwn = isRunning && source === sourceOf(mine);
  const outputsFrom = isGettingOwn ? mine : whoseOutputs(base, mine, theirs, source);
  if (outputsFrom !== mine) {
    const { outputs = [], execution_count = null } = (outputsFrom ?? {}) as Partial<ICodeCell>;
    Object.assign(cell, { outputs, execution_count });
    metadata[OUTPUTS_MARK] = outputsFrom?.metadata[OUTPUTS_MARK];
    metadata.trusted = outputsFrom?.metadata.trusted ?? false;
  }
  return cell;
}

/** Undefined if neither side has outputs that belong to this source. */
function whoseOutputs(base: ICell, mine: ICell, theirs: ICell, source: string): ICell | undefined {
  const fitsTheirs = source.trim() === sourceOf(theirs).trim();
  if (source.trim() !== sourceOf(mine).trim() || theirs.cell_type !== base.cell_type) {
    return fitsTheirs ? theirs : undefined;
  }
  // Jupytext and save hooks leave all outputs out of the file, and they must stay on the screen.
  const hasRun = !!theirs.execution_count || differ(base.metadata, theirs.metadata, OUTPUTS_MARK);
  const isNew = differ(base, theirs, 'outputs') || differ(base, theirs, 'execution_count');
  const isNewOrMarked = isNew || differ(base.metadata, theirs.metadata, OUTPUTS_MARK);
  const personRanIt = !!mine.execution_count && differ(base, mine, 'execution_count');
  return fitsTheirs && hasRun && isNewOrMarked && !personRanIt ? theirs : mine;
}

type Fields = Record<string, PartialJSONValue | undefined>;

export function differ(one: Fields, other: Fields, key: string): boolean {
  return !JSONExt.deepEqual(one[key] ?? null, other[key] ?? null);
}
