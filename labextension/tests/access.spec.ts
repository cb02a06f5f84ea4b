import { expect, it } from 'vitest';
import { RequestsModel } from '../src/access/models';
import { FakeFeed, mockClient } from './fakes';
import { nextChange, watchAndLoad } from './wait';

it('keeps an answered request in its place, and adds new ones below', async () => {
  const request = (id: string, status = 'pending') => ({ request_id: id, status, notices: [] });
  let stored = [request('old', 'denied'), request('a'), request('b')];
  const client = mockClient(({ pathname }) => {
    const one = stored.find(item => pathname.endsWith(`/${item.request_id}`));
    const pending = stored.filter(item => item.status === 'pending').reverse();
    return Response.json(one ?? { access_requests: pending, next_cursor: null });
  });
  const feed = new FakeFeed();
  const model = await watchAndLoad(new RequestsModel({ client, feed }));
  const shown = () => model.items.map(item => `${item.request_id} ${item.status}`);

  stored = [request('a', 'approved'), request('b'), request('c')];
  feed.emit({ access: true });
  await nextChange(model);
  expect(shown()).toEqual(['a approved', 'b pending', 'c pending']);

  model.dismiss('a');
  await model.refresh();
  expect(shown()).toEqual(['b pending', 'c pending']);
});
