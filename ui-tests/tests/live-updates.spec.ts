import type { Request, WebSocketRoute } from '@playwright/test';
import { expect, test } from '../support/fixtures';

test('hidden panels make no requests, and catch up when shown', async ({ agent, lab, page }) => {
  const reads: string[] = [];
  const unanswered = new Set<Request>();
  page.on('request', request => {
    if (request.url().includes('/exec-agent/v1/')) {
      reads.push(request.url());
      unanswered.add(request);
    }
  });
  page.on('requestfinished', request => unanswered.delete(request));
  page.on('requestfailed', request => unanswered.delete(request));
  const session = await agent.createSession('quiet');
  await lab.open();
  await lab.openView('quiet');
  await expect(lab.timeline).toContainText('No runs yet');
  await page.menu.clickMenuItem('File>New Launcher');
  await expect(lab.timeline).toBeHidden();
  await page.sidebar.close('left');

  // A load that began while the panel was visible may lead to another, so wait until they have all ended.
  await expect(async () => {
    expect(unanswered.size).toBe(0);
    await lab.waitForIdle();
    expect(unanswered.size).toBe(0);
  }).toPass();
  const before = reads.length;
  await agent.run(session, 'print("unseen")', 'While hidden');
  // Events come in order, so once the job is counted, the run's events have been handled.
  await agent.startJob(session, agent.createGate().waitCode);
  await expect(page.getByRole('button', { name: '1 agent job' })).toBeVisible();
  expect(reads.slice(before).filter(url => !url.includes('/v1/jobs?'))).toEqual([]);

  await page.getByRole('button', { name: '1 agent job' }).click();
  await expect(lab.runs('quiet')).toHaveCount(2);
  await page.getByRole('tab', { name: 'quiet' }).click();
  await expect(lab.cell('While hidden').locator('.jp-RenderedText')).toHaveText('unseen');
  expect(reads.filter(url => !url.includes('no_track_activity=1'))).toEqual([]);
});

test('what happened while the event stream was down appears after it', async ({
  agent,
  lab,
  page
}) => {
  const sockets: WebSocketRoute[] = [];
  let dropEvents = false;
  await page.routeWebSocket(/api\/events\/subscribe/, socket => {
    sockets.push(socket);
    socket.connectToServer().onMessage(message => {
      if (!dropEvents) {
        socket.send(message);
      }
    });
  });
  const session = await agent.createSession('flaky');
  await lab.open();
  await expect(lab.session('flaky')).toContainText('No runs yet');

  dropEvents = true;
  await agent.run(session, '1', 'Missed');
  await Promise.all(sockets.map(socket => socket.close()));
  await expect(lab.runs('flaky')).toHaveText([/Missed/]);
});

test('the page recovers from a reload, and from a server that was killed', async ({
  agent,
  lab,
  page,
  server
}) => {
  const session = await agent.createSession('survivor');
  await agent.startJob(
    session,
    `print("working", flush=True)\n${agent.createGate().waitCode}`,
    'Long job'
  );
  await lab.open();
  await lab.openView('survivor');
  await lab.reloadOnceSaved(session.session_id);
  await expect(lab.cell('Long job')).toBeVisible();
  await expect(lab.jobs).toContainText('working');
  // Lab may notice the outage too, and says so in a dialog of its own.
  const outage = lab.dialog.filter({ hasText: 'Server Connection Error' });
  await page.addLocatorHandler(outage, () =>
    outage.getByRole('button', { name: 'Close' }).last().click()
  );

  await server.stop('SIGKILL');
  await expect(lab.sidebar).toContainText('No connection to the server');
  await server.start();
  await expect(lab.sidebar.getByRole('list', { name: 'Stopped' })).toContainText('survivor');
  await expect(lab.sidebar.getByRole('list', { name: 'Waiting for you' })).toContainText(
    /Long job.*Failed/
  );
  await expect(lab.cell('Long job').getByRole('img', { name: 'Failed' })).toBeVisible();
  await expect(lab.jobs).toHaveCount(0);
  await expect(lab.sidebar).not.toContainText('No connection');

  await agent.run(session, '1', 'Back again');
  await expect(lab.cell('Back again')).toBeVisible();
});
