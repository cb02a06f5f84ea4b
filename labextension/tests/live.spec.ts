import { PromiseDelegate } from '@lumino/coreutils';
import { describe, expect, it, vi } from 'vitest';
import { ListModel } from '../src/models/list';
import { summaryModel, variablesModel } from '../src/models/queries';
import { ValueModel } from '../src/models/value';
import { FakeFeed, FakeServer, mockClient } from './fakes';
import { nextChange, watchAndLoad } from './wait';

function counter(feed: FakeFeed) {
  let count = 0;
  const read = vi.fn(() => Promise.resolve(++count));
  return { read, model: new ValueModel(feed, change => change.session_id === 's', read) };
}

describe('a live model', () => {
  it('does nothing while nobody watches, and catches up after', async () => {
    const feed = new FakeFeed();
    const { model, read } = counter(feed);
    const unwatch = model.watch();
    await nextChange(model);

    unwatch();
    feed.emit({});
    feed.connectionChanged.emit(true);
    await new Promise(setImmediate);
    expect(read).toHaveBeenCalledTimes(1);

    await watchAndLoad(model);
    expect(model.value).toBe(2);
  });

  it('stays current until the last watcher leaves', async () => {
    const feed = new FakeFeed();
    const { model } = counter(feed);
    await watchAndLoad(model);
    const unwatch = model.watch();
    unwatch();
    feed.emit({});
    await nextChange(model);
    expect(model.value).toBe(2);
  });

  it('answers a burst during a slow load with one further load', async () => {
    const feed = new FakeFeed();
    const { model, read } = counter(feed);
    const slow = new PromiseDelegate<number>();
    read.mockReturnValueOnce(slow.promise);
    model.watch();
    await vi.waitUntil(() => read.mock.calls.length);

    for (let n = 0; n < 50; n++) {
      feed.emit({});
    }
    expect(read).toHaveBeenCalledTimes(1);
    slow.resolve(-1);
    await vi.waitUntil(() => model.revision === 2);
    expect(model.value).toBe(1);
    expect(read).toHaveBeenCalledTimes(2);
  });

  it('keeps what it has when a load fails, and recovers on reconnect', async () => {
    const feed = new FakeFeed();
    const { model, read } = counter(feed);
    await watchAndLoad(model);
    read.mockRejectedValueOnce(new Error('down'));
    feed.emit({});
    await nextChange(model);
    expect([model.value, model.error?.message]).toEqual([1, 'down']);

    feed.connectionChanged.emit(true);
    await nextChange(model);
    expect([model.value, model.error]).toEqual([2, null]);
  });
});

describe('a list', () => {
  it('grows on request, across the pages of the server', async () => {
    const server = new FakeServer();
    server.addRuns(700);
    const read = server.client.runs.bind(server.client, 's');
    const list = await watchAndLoad(new ListModel(server.feed, () => false, read, 400));
    expect([list.items.length, list.hasMore]).toEqual([400, true]);
    await list.showMore();
    expect([list.items.length, list.hasMore]).toEqual([700, false]);
  });

  it.each([
    ['variables', variablesModel],
    ['sections', summaryModel]
  ] as const)('of %s is not read again for each line of output', async (key, create) => {
    const feed = new FakeFeed();
    const answer = vi.fn(() => Response.json({ [key]: [], next_cursor: null }));
    const model = create({ feed, client: mockClient(answer) }, 's');
    model.watch();
    feed.emit({ run_ids: ['r1'] });
    await nextChange(model);
    answer.mockClear();

    feed.emit({ run_ids: ['r1'] });
    feed.emit({ run_ids: ['r9'], session_id: 'other', state: 'idle' });
    await new Promise(setImmediate);
    expect(answer).not.toHaveBeenCalled();

    feed.emit({ run_ids: ['r1'], state: 'idle' });
    await nextChange(model);
    expect(answer).toHaveBeenCalledOnce();
  });
});
