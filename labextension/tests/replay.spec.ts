import { expect, it, vi } from 'vitest';
import { ReplayModel } from '../src/models/replay';
import { FakeFeed, mockClient } from './fakes';
import { nextChange, watchAndLoad } from './wait';

it('a replay is polled until it ends, but only while it is watched', async () => {
  const statuses = ['running', 'running', 'running', 'completed'];
  const answer = vi.fn(() => Response.json({ status: statuses.shift() }));
  const model = new ReplayModel({ feed: new FakeFeed(), client: mockClient(answer) }, 's');
  const unwatch = model.watch();
  unwatch();
  await nextChange(model);
  await new Promise(setImmediate);
  expect(answer).toHaveBeenCalledTimes(1);

  await watchAndLoad(model);
  await vi.waitUntil(() => model.value?.status === 'completed');
  await model.refresh();
  expect(answer).toHaveBeenCalledTimes(4);
});
