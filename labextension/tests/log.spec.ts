import { describe, expect, it } from 'vitest';
import { LogModel } from '../src/models/log';
import { FakeFeed, mockClient } from './fakes';
import { watchAndLoad } from './wait';

/** A log of 450 lines. The second is so long that a reply ends inside it. */
function logModel(): LogModel {
  const client = mockClient(({ searchParams }) => {
    const start = Number(searchParams.get('start_line'));
    const cut = start === 1;
    return Response.json({
      text: `${searchParams.get('stream') ?? ''} ${start}+${searchParams.get('offset') ?? 0}`,
      start_line: start,
      end_line: cut ? 2 : Math.min(450, Number(searchParams.get('end_line') ?? 450)),
      total_lines: 450,
      next_line: cut ? 2 : null,
      next_offset: cut ? 9000 : null
    });
  });
  return new LogModel({ client, feed: new FakeFeed() }, 'r1');
}

describe('the log', () => {
  it('goes on inside a long line, and comes back by the same pages', async () => {
    const log = await watchAndLoad(logModel());
    const seen = [log.page?.text];
    while (log.hasNext) {
      await log.next();
      seen.push(log.page?.text);
    }
    expect(seen).toEqual(['stdout 1+0', 'stdout 2+9000', 'stdout 202+0', 'stdout 402+0']);
    while (log.hasPrevious) {
      expect(log.page?.text).toBe(seen.pop());
      await log.previous();
    }
    expect(seen).toEqual(['stdout 1+0']);
  });

  it('jumps to its end, and starts over for the other stream', async () => {
    const log = await watchAndLoad(logModel());
    await log.last();
    expect([log.page?.end_line, log.hasNext]).toEqual([450, false]);
    await log.setStream('stderr');
    expect(log.page?.text).toBe('stderr 1+0');
  });
});
