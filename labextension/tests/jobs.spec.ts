import { describe, expect, it } from 'vitest';
import { JobsModel } from '../src/models/jobs';
import { FakeServer } from './fakes';
import { nextChange, watchAndLoad } from './wait';

async function watchJobs(server: FakeServer) {
  const model = new JobsModel(server);
  const ended: string[] = [];
  model.ended.connect((_, job) => ended.push(`${job.run_id} ${job.status}`));
  await watchAndLoad(model);
  return { model, ended };
}

describe('the jobs', () => {
  it('are listed until they end, and each end is signalled once', async () => {
    const server = new FakeServer();
    server.addRun({ background: true });
    const job = server.addRun({ background: true, status: 'running' });
    const { model, ended } = await watchJobs(server);
    expect(model.active).toHaveLength(1);

    for (let repeat = 0; repeat < 2; repeat++) {
      server.updateRun(job, { status: 'failed' });
      await nextChange(model);
    }
    expect(model.active).toEqual([]);
    expect(ended).toEqual(['r2 failed']);
  });

  it('cost no request while output flows', async () => {
    const server = new FakeServer();
    const job = server.addRun({ background: true, status: 'running' });
    await watchJobs(server);
    server.requests = [];
    server.updateRun(job, { last_line: '50%' });
    server.addRun({ session_id: 'other' });
    await new Promise(setImmediate);
    expect(server.requests).toEqual([]);
  });

  it('include one that was over before it could be listed', async () => {
    const server = new FakeServer();
    const { model, ended } = await watchJobs(server);
    server.addRun({ background: true });
    await nextChange(model);
    expect(ended).toEqual(['r1 completed']);
  });

  it('include one that ended while the server was unreachable', async () => {
    const server = new FakeServer();
    const job = server.addRun({ background: true, status: 'running' });
    const { model, ended } = await watchJobs(server);
    server.whileDisconnected(() => server.updateRun(job, { status: 'failed' }));
    await nextChange(model);
    expect(ended).toEqual(['r1 failed']);
  });
});
