import type { ICell } from '@jupyterlab/nbformat';
import { describe, expect, it } from 'vitest';
import { longestRising, sourceOf } from '../src/notebooks/align';
import {
  changedRange,
  changedRanges,
  type IKnownCell,
  merge,
  mergeText
} from '../src/notebooks/merge';

const PRINTED = { outputs: [{ output_type: 'stream', name: 'stdout', text: '1' }] };

function cell(source: string, fields: object = {}): ICell {
  return { cell_type: 'code', source, metadata: {}, outputs: [], execution_count: null, ...fields };
}

/** Each word is a cell, whose first letter is its id. */
function known(words: string, hasIds = true): IKnownCell[] {
  return words.split(' ').map(word => {
    const id = word.charAt(0);
    return { id, cell: cell(word, hasIds ? { id } : {}) };
  });
}

function mergeOne(base: ICell, mine: ICell, theirs: ICell): ICell | undefined {
  return merge([{ id: 'a', cell: base }], [{ id: 'a', cell: mine }], [theirs]).cells[0]?.cell;
}

describe.each([true, false])('merging, with ids: %s', hasIds => {
  it.each([
    ['edits of different cells', 'a1 b c', 'a b c2', 'a1 b c2'],
    ['cells that both added', 'a x b c', 'a b y c', 'a x b y c'],
    ['a deletion beside typing', 'a1 b c', 'a c', 'a1 c'],
    ['typing in a cell that the file has lost', 'a b1 c', 'a c', 'a b1 c'],
    ['an edit of a cell that the person has deleted', 'a c', 'a b2 c', 'a b2 c'],
    ['a deletion that is not saved yet', 'a c', 'a b c2', 'a c2'],
    ['a move in the file', 'a1 b c', 'b c a', 'b c a1'],
    ['a move on the screen', 'c a b', 'a b2 c', 'c a b2'],
    ['two versions of one cell', 'a b1 c', 'a b2 c', 'a b1 b2 c'],
    ['the same edit on both sides', 'a b1 c', 'a b1 c', 'a b1 c']
  ])('keeps %s', (_, shown, file, expected) => {
    const theirs = known(file, hasIds).map(each => each.cell);
    const { cells } = merge(known('a b c', hasIds), known(shown, hasIds), theirs);
    expect(cells.map(entry => sourceOf(entry.cell)).join(' ')).toBe(expected);
  });

  it('loses no new text, whatever both sides do', () => {
    let seed = 1;
    const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
    const changed = (mark: string, newIds: string) => {
      const words = 'a b c d e'.split(' ');
      for (const id of newIds) {
        const [word = ''] = words.splice(random(words.length), random(4) ? 1 : 0);
        const next = [word && word + mark, word, id + mark, ''][random(4)];
        words.splice(random(words.length + 1), 0, ...(next ? [next] : []));
      }
      return words.join(' ');
    };
    for (let round = 0; round < 500; round++) {
      const [shown, file] = [changed('1', 'pqr'), changed('2', 'xyz')];
      const theirs = known(file, hasIds).map(each => each.cell);
      const { cells } = merge(known('a b c d e', hasIds), known(shown, hasIds), theirs);
      const written = `${shown} ${file}`.split(' ').filter(word => word.length > 1);
      expect(cells.map(entry => sourceOf(entry.cell))).toEqual(expect.arrayContaining(written));
    }
  });
});

describe('outputs', () => {
  const ran = cell('x', { ...PRINTED, execution_count: 1, metadata: { trusted: true } });
  const byAgent = cell('x', { ...PRINTED, execution_count: 1, metadata: { execution: {} } });

  it("come without trust when they are an agent's", () => {
    expect(mergeOne(ran, ran, byAgent)?.metadata).toEqual({ execution: {}, trusted: false });
  });

  it('stay on the screen when the file keeps none', () => {
    expect(mergeOne(ran, ran, cell('x'))).toMatchObject(PRINTED);
  });

  it('are left to a cell that the person is running', () => {
    const saved = { id: 'a', cell: cell('x') };
    const { cells } = merge([saved], [{ ...saved, isRunning: true }], [byAgent]);
    expect(cells[0]?.cell.outputs).toEqual([]);
  });

  it('go with the source that gave them', () => {
    expect(mergeOne(ran, ran, cell('y'))).toMatchObject({ source: 'y', outputs: [] });
    expect(mergeOne(cell('x'), cell('xy'), byAgent)).toMatchObject({ source: 'xy', outputs: [] });
  });
});

it('merges changes to different lines of a cell, and no others', () => {
  expect(mergeText('a\nb\nc', 'a1\nb\nc', 'a\nb\nc2\nd')).toBe('a1\nb\nc2\nd');
  expect(mergeText('a\nb\nc', 'a\nb\nc1', 'b\nc')).toBe('b\nc1');
  expect(mergeText('a + b', 'a1 + b', 'a + b2')).toBeUndefined();
});

it('never splits a character', () => {
  expect(changedRange('a😀', 'a😁')).toEqual([1, 3, 3]);
});

it('takes the fewest cells for moved', () => {
  expect([...longestRising([4, 0, 1, 3, 2])].sort()).toEqual([0, 1, 2]);
});

it('leaves the lines between two changes alone, with any cursor in them', () => {
  expect(changedRanges('a\nb\nc\nd', 'a1\nb\nc\nd2')).toEqual([
    [7, 7, '2'],
    [1, 1, '1']
  ]);
});

it('moves the other cells around one that is running', () => {
  const shown = known('a b c').map(each => ({ ...each, isRunning: each.id === 'a' }));
  const { cells } = merge(
    known('a b c'),
    shown,
    known('b c a').map(each => each.cell)
  );
  expect(cells.map(entry => [entry.id, entry.isRemade])).toEqual([
    ['b', true],
    ['c', true],
    ['a', false]
  ]);
});
