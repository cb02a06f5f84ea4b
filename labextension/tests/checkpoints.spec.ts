import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, it } from 'vitest';
import { forkUnderUniqueName } from '../src/checkpoints/fork';
import {
  allowsPartialRestore,
  describeRefusal,
  restoredState,
  unsavedState
} from '../src/checkpoints/wording';
import { ApiError } from '../src/errors';
import { runTitle } from '../src/labels';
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

describe('what the server writes for an agent', () => {
  it('gives the nearest checkpoint, and a cause if there is a particular one', () => {
    const read = (rest: string) =>
      unsavedState(new ApiError('not_found', `The state before run-3 was not saved. ${rest}`));
    expect(
      read(
        'It was not idle long enough, or has made room for others. ' +
          'The nearest checkpoint is checkpoint-a1, after run-1. The runs since: run-2.'
      )
    ).toEqual({ cause: null, nearest: { checkpointId: 'checkpoint-a1', afterRunId: 'run-1' } });
    expect(read('Automatic checkpoints are turned off. No earlier one was either.')).toEqual({
      cause: 'Automatic checkpoints are turned off.',
      nearest: null
    });
    expect(unsavedState(new ApiError('not_found', 'There is no session.'))).toBeNull();
  });

  it('loses its hint, which says whether a part could be restored', () => {
    const error = new ApiError('checkpoint_unusable', 'Changed.', 'Or pass partial=true.');
    expect(describeRefusal(error, trans)).toBe('Changed.');
    expect(allowsPartialRestore(error)).toBe(true);
    expect(allowsPartialRestore(new ApiError('checkpoint_unusable', 'Damaged.'))).toBe(false);
  });

  it('says which state a restore brought back, and no id is in its title', () => {
    expect(restoredState('# Made as they were after run-1f.')).toEqual({ afterRunId: 'run-1f' });
    expect(restoredState('# Made as in a new kernel.')).toEqual({ afterRunId: null });
    expect(restoredState('# Other words.')).toBeNull();
    const title = (description: string) =>
      runTitle(new FakeServer().addRun({ is_restore: true, description }), trans);
    expect(title('Go back to before run-1f')).not.toContain('run-1f');
    expect(title('Restore checkpoint checkpoint-1f')).not.toContain('checkpoint-1f');
    expect(title("Restore checkpoint 'clean'")).toContain('clean');
  });
});
