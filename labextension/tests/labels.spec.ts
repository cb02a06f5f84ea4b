import { expect, it } from 'vitest';
import { fileStem, formatBytes, formatClock, formatDuration } from '../src/labels';
import { parseProgress } from '../src/progress';
import { FakeServer } from './fakes';

it.each([
  [' 45%|████▌     | 45/100 [00:04<00:05, 9.9it/s]', 45],
  ['top 5% of rows: 100%|██████████| 3/3', 100],
  ['Downloading… 12.5 %', 12.5],
  ['[0%]', 0],
  ['epoch 3 of 10', null],
  ['grew by 250%', null],
  ['grew by 1050%', null],
  ['changed by -5%', null],
  ['GET /a%20%2Fb', null],
  ['', null]
])('reads the progress of %j as %s', (line, percent) => {
  expect(parseProgress(line)).toBe(percent);
});

it('formats times and sizes', () => {
  expect([-300, 7900, 723_000, 3_723_000].map(formatClock)).toEqual([
    '0:00',
    '0:07',
    '12:03',
    '1:02:03'
  ]);
  expect([7, 1250, 59_990, 61_000].map(formatDuration)).toEqual([
    '7 ms',
    '1.2 s',
    '59.9 s',
    '1:01'
  ]);
  expect([0, 1023, 1536, 2 ** 30].map(formatBytes)).toEqual([
    '0 B',
    '1023 B',
    '1.5 KiB',
    '1.0 GiB'
  ]);
});

it.each([
  ['Ventes d’été', 'Ventes-d-été'],
  ['../../.hidden', 'hidden'],
  ['???', 'id'],
  [null, 'id']
])('names the file of the session %j %j', (name, stem) => {
  expect(fileStem(new FakeServer().addSession('id', { name }))).toBe(stem);
});
