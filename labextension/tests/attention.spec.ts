import { expect, it } from 'vitest';
import { AttentionModel } from '../src/models/attention';
import { FakeFeed, mockClient } from './fakes';
import { nextChange, watchAndLoad } from './wait';

it('announces each item once, and marks all as seen however many pages they fill', async () => {
  let ids = Array.from({ length: 600 }, (_, n) => String(599 - n));
  const client = mockClient(async ({ searchParams }, request) => {
    if (request.method === 'POST') {
      const { item_ids: seen } = (await request.json()) as { item_ids: string[] };
      ids = ids.filter(id => !seen.includes(id));
    }
    const page = ids.slice(0, Number(searchParams.get('limit')));
    return Response.json({
      items: page.map(item_id => ({ item_id, created_at: new Date(Number(item_id)) })),
      total: ids.length
    });
  });
  const feed = new FakeFeed();
  const model = await watchAndLoad(new AttentionModel({ client, feed }));
  const announced: string[] = [];
  model.arrived.connect((_, items) => announced.push(...items.map(item => item.item_id)));

  ids.unshift('600');
  feed.emit({ attention: true });
  await nextChange(model);
  await model.markSeen(item => item.item_id === '599');
  expect([announced, model.total]).toEqual([['600'], 600]);

  await model.markSeen(() => true);
  expect([announced, ids, model.total]).toEqual([['600'], [], 0]);
});
