import { expect, it, vi } from 'vitest';
import { ReplayModel } from '../src/models/replay';
import { changed, clientOf, Feed, watched } from './server';

it('a replay is polled until it ends, but only while it is watched', async () => {
  const statuses = ['running', 'running', 'running', 'completed'];
  const answer = vi.fn(() => Response.json({ status: statuses.shift() }));
  const model = new ReplayModel({ feed: new Feed(), client: clientOf(answer) }, 's');
  model.watch()();
  await changed(model);
  await new Promise(setImmediate);
  expect(answer).toHaveBeenCalledTimes(1);

  await watched(model);
  await vi.waitUntil(() => model.value?.status === 'completed');
  await model.refresh();
  expect(answer).toHaveBeenCalledTimes(4);
});
