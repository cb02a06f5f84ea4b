import { test as galata } from '@jupyterlab/galata';
import { expect, type Page } from '@playwright/test';
import { setTimeout } from 'node:timers/promises';
import { Agent } from './agent';
import { Lab } from './lab';
import { JupyterServer } from './server';

export { expect };

const PLUGIN = 'jupyter-exec-agent';

/** Holds each reply to the plugin for a random time, so that views lag and a race shows. */
async function delayReplies(page: Page, maxMs: number): Promise<void> {
  await page.route('**/exec-agent/v1/**', async route => {
    try {
      const response = await route.fetch();
      await setTimeout(Math.random() * maxMs);
      await route.fulfill({ response });
    } catch {
      // The server was stopped, or the test is over.
      await route.abort().catch(() => undefined);
    }
  });
}

export const test = galata.extend<{ agent: Agent; lab: Lab }, { server: JupyterServer }>({
  server: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern.
    async ({}, use) => {
      const server = new JupyterServer();
      try {
        await server.start();
        await use(server);
      } finally {
        await server.dispose();
      }
    },
    { scope: 'worker' }
  ],
  baseURL: ({ server }, use) => use(server.url),

  // Galata's mocks and clean-up know neither a base URL nor a token. Nothing is mocked here.
  autoGoto: false,
  mockConfig: false,
  mockSettings: false,
  mockState: false,
  mockUser: false,
  kernels: null,
  sessions: null,
  terminals: null,
  tmpPath: '',

  agent: async ({ server }, use, testInfo) => {
    const agent = new Agent(server);
    await agent.forgetAll();
    server.log = '';
    await use(agent);
    if (testInfo.status !== testInfo.expectedStatus) {
      await testInfo.attach('server log', { body: server.log.slice(-20_000) });
    }
  },

  lab: async ({ page, server }, use) => {
    const crashes: string[] = [];
    page.on('pageerror', ({ stack = '' }) => stack.includes(PLUGIN) && crashes.push(stack));
    // The plugin asked for a newer version of one of Lab's modules than this Lab has.
    page.on('console', message => {
      if (/Unsatisfied version/.test(message.text()) && message.location().url.includes(PLUGIN)) {
        crashes.push(message.text());
      }
    });
    if (process.env.REPLY_DELAY_MS) {
      await delayReplies(page, Number(process.env.REPLY_DELAY_MS));
    }
    await use(new Lab(page, server));
    expect(crashes).toEqual([]);
  }
});
