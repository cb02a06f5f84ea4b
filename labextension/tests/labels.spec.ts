import { expect, it } from 'vitest';
import { fileStem, formatBytes, formatClock, formatDuration, formatWhen } from '../src/labels';
import { FakeServer } from './fakes';

it('gives a time its date unless it is today, and its year unless it is this one', () => {
  const now = new Date(2027, 0, 2, 0, 5);
  const times = [new Date(2027, 0, 2, 0, 1), new Date(2027, 0, 1, 23), new Date(2026, 0, 2, 14)];
  expect(times.map(time => formatWhen(time, now, 'en-GB'))).toEqual([
    '0:01',
    '1 Jan, 23:00',
    '2 Jan 2026, 14:00'
  ]);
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
