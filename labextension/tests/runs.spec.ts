import { describe, expect, it } from 'vitest';
import { MAX_SHOWN_RUNS, RunsModel } from '../src/models/runs';
import { FakeServer } from './fakes';
import { nextChange, watchAndLoad } from './wait';

const ids = (model: RunsModel) => model.shown.map(run => run.run_id);

/** Newest first, as the model lists them. */
const range = (newest: number, oldest: number) =>
  Array.from({ length: newest - oldest + 1 }, (_, index) => `r${newest - index}`);

async function withRuns(count: number) {
  const server = new FakeServer();
  server.addRuns(count);
  const model = await watchAndLoad(new RunsModel(server, 's', 10));
  server.requests = [];
  return { server, model };
}

describe('the window on the runs', () => {
  it('follows the newest page of 5,000 runs, with one request for a new run', async () => {
    const { server, model } = await withRuns(5000);
    server.addRun();
    await nextChange(model);
    expect(ids(model)).toEqual(range(5001, 4992));
    expect(server.requests).toEqual(['sessions/s/runs']);
  });

  it('reads only the status of a run that it knows', async () => {
    const { server, model } = await withRuns(3);
    const run = server.addRun({ status: 'running' });
    await nextChange(model);
    server.requests = [];
    server.updateRun(run, { status: 'failed' });
    await nextChange(model);
    expect(model.shown[0]?.status).toBe('failed');
    expect(server.requests).toEqual(['runs/r4/status']);
  });

  it('goes back page by page to the first run, and never shows too many', async () => {
    const { model } = await withRuns(135);
    await model.showEarlier();
    expect(ids(model)).toEqual(range(135, 116));
    while (model.hasEarlier) {
      await model.showEarlier();
    }
    expect(ids(model)).toEqual(range(MAX_SHOWN_RUNS, 1));
    expect(model.laterCount).toBe(35);

    model.showLater();
    expect(ids(model)).toEqual(range(110, 11));
    model.follow();
    expect(ids(model)).toEqual(range(135, 126));
  });

  it('stays anchored while many runs arrive', async () => {
    const { server, model } = await withRuns(30);
    model.stopFollowing();
    server.addRuns(700);
    await nextChange(model);
    expect(ids(model)).toEqual(range(120, 21));
    expect(model.laterCount).toBe(610);
  });

  it('leaves no gap after it has missed more than a page', async () => {
    const { server, model } = await withRuns(30);
    server.whileDisconnected(() => server.addRuns(25));
    await nextChange(model);
    await model.showEarlier();
    await model.showEarlier();
    expect(ids(model)).toEqual(range(55, 26));
  });

  it('learns after a reconnect that a run beyond the newest page has ended', async () => {
    const { server, model } = await withRuns(0);
    const run = server.addRun({ status: 'running' });
    await nextChange(model);
    model.stopFollowing();
    server.addRuns(15);
    await nextChange(model);
    server.whileDisconnected(() => server.updateRun(run, { status: 'failed' }));
    await nextChange(model);
    expect(model.shown.at(-1)).toMatchObject({ run_id: 'r1', status: 'failed' });
  });

  it('learns which runs a restore has undone, and which it has brought back', async () => {
    const { server, model } = await withRuns(2000);
    const undone = () => model.shown.filter(run => run.undone_by).map(run => run.run_id);
    const markFrom = (index: number, undone_by: string | null) =>
      server.runs.slice(index, 2000).forEach(run => Object.assign(run, { undone_by }));
    await model.reveal('r1975');
    const restore = server.addRun({ is_restore: true, status: 'running' });
    await nextChange(model);
    server.requests = [];
    markFrom(1979, restore.run_id);
    server.updateRun(restore, { status: 'completed' });
    await nextChange(model);
    expect(undone()).toEqual(range(2000, 1980));
    expect(ids(model)).toEqual(range(2001, 1975));
    expect(server.requests).toEqual(['runs/r2001/status', 'sessions/s/runs']);

    server.whileDisconnected(() => {
      markFrom(1979, null);
      server.addRun({ is_restore: true });
      server.addRuns(40);
    });
    await nextChange(model);
    expect(undone()).toEqual([]);
    expect(ids(model)).toEqual(range(2042, 1975));

    server.requests = [];
    server.addRun();
    await nextChange(model);
    expect(server.requests).toEqual(['sessions/s/runs']);
  });

  it('keeps no run from before a restore beyond the window', async () => {
    const { server, model } = await withRuns(30);
    await model.showEarlier();
    model.follow();
    server.runs.forEach(run => Object.assign(run, { undone_by: 'r31' }));
    server.addRun({ is_restore: true });
    await nextChange(model);
    await model.showEarlier();
    expect(model.shown.filter(run => run.undone_by)).toHaveLength(19);
  });

  it('reveals a run far back, then one far ahead, and ignores an unknown one', async () => {
    const { model } = await withRuns(1200);
    await model.reveal('r7');
    expect(ids(model)).toContain('r7');
    await model.reveal('r900');
    expect(ids(model)).toContain('r900');
    const before = ids(model);
    await model.reveal('unknown');
    expect(ids(model)).toEqual(before);
  });
});
