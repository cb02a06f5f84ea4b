import { expect, it } from 'vitest';
import { type ISearch, NO_SEARCH, toRunQuery } from '../src/search';

const midnight = (month: number, day: number) => new Date(2027, month - 1, day).toISOString();

it.each<[Partial<ISearch>, string | undefined, string | undefined]>([
  [{}, undefined, undefined],
  [{ period: 'today' }, midnight(3, 1), undefined],
  [{ period: 'yesterday' }, midnight(2, 28), midnight(3, 1)],
  [{ period: 'week' }, midnight(2, 23), undefined],
  [
    { period: 'dates', firstDay: '2027-01-31', lastDay: '2027-01-31' },
    midnight(1, 31),
    midnight(2, 1)
  ],
  [
    { period: 'dates', firstDay: '2027-01-09', lastDay: '2027-01-05' },
    midnight(1, 5),
    midnight(1, 10)
  ],
  [{ period: 'dates', lastDay: '2027-01-05' }, undefined, midnight(1, 6)]
])('searches %j by the days of the person’s time zone', (search, after, before) => {
  const query = toRunQuery({ ...NO_SEARCH, ...search }, new Date(2027, 2, 1, 0, 30));
  expect([query.created_after, query.created_before]).toEqual([after, before]);
});
