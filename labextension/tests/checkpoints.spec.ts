import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, it } from 'vitest';
import { forkUnderUniqueName } from '../src/checkpoints/fork';
import { describeRefusal } from '../src/checkpoints/refusals';
import { ApiError } from '../src/errors';
import { checkpointsModel } from '../src/models/queries';
import { errorResponse, FakeFeed, FakeServer, mockClient } from './fakes';
import { nextChange, watchAndLoad } from './wait';

const trans = nullTranslator.load('');

describe('the list of checkpoints', () => {
  it('has every page, and is not read again for more output or another session', async () => {
    let requestCount = 0;
    const feed = new FakeFeed();
    const client = mockClient(url => {
      requestCount++;
      const isLast = url.searchParams.has('cursor');
      const checkpoints = [{ name: isLast ? 'oldest' : null }];
      return Response.json({ checkpoints, next_cursor: isLast ? null : '1' });
    });
    const model = await watchAndLoad(checkpointsModel({ client, feed }, 's'));
    expect(model.value?.map(checkpoint => checkpoint.name)).toEqual([null, 'oldest']);

    feed.emit({ run_ids: ['r1'] });
    await nextChange(model);
    requestCount = 0;
    feed.emit({ run_ids: ['r1'] });
    feed.emit({ session_id: 'other' });
    await Promise.resolve(); // A load for those would have begun by now.
    feed.emit({ state: 'idle' });
    await nextChange(model);
    await model.refresh();
    expect(requestCount).toBe(4);
  });
});

describe('a fork', () => {
  it('takes the first name that is free, and says that a person made it', async () => {
    const bodies: { name: string }[] = [];
    const client = mockClient(async (_, request) => {
      bodies.push((await request.json()) as { name: string });
      return bodies.length < 2 ? errorResponse(409, 'name_taken') : Response.json({});
    });
    const parent = new FakeServer().addSession('s', { name: 'work' });
    await forkUnderUniqueName(client, parent, { after_run: 'r1' }, trans);
    expect(bodies).toEqual(
      ['work (fork)', 'work (fork 2)'].map(name => ({
        name,
        fork_of: 's',
        after_run: 'r1',
        by_person: true
      }))
    );
  });
});

describe('a refusal', () => {
  it('keeps its details, and loses the hint, which is for an agent', async () => {
    const details = { unsaved: null, allows_partial: true };
    const body = { code: 'checkpoint_unusable', message: 'Changed.', hint: 'Call it.', details };
    const error = await ApiError.fromResponse(Response.json(body, { status: 409 }));
    expect(describeRefusal(error, trans)).toBe('Changed.');
    expect(error.details).toEqual(details);
  });
});
