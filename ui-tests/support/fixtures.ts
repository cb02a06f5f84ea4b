import { test as galata } from '@jupyterlab/galata';
import { type BrowserContext, expect, type Page } from '@playwright/test';
import { setTimeout } from 'node:timers/promises';
import { Agent } from './agent';
import { Lab } from './lab';
import { Listener } from './listener';
import { JupyterServer } from './server';

export { expect };

const PLUGIN = 'jupyter-exec-agent';

/** How much of the end of the server's log is attached to a failure. */
const MAX_LOG_LENGTH = 20_000;

/** Delay each reply to the plugin by a random time, so that views lag and races show. */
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

/** Close what a test opened and clear what it stored, so that only the caches carry over. */
async function resetProfile(profile: BrowserContext, origin: string): Promise<void> {
  // The first page is the blank one that the browser started with.
  const [blank, ...opened] = profile.pages();
  await Promise.all(opened.map(page => page.close()));
  await profile.clearCookies();
  if (blank) {
    const devtools = await profile.newCDPSession(blank);
    await devtools.send('Storage.clearDataForOrigin', {
      origin,
      storageTypes: 'local_storage,indexeddb'
    });
    await devtools.detach();
  }
}

interface ITestFixtures {
  agent: Agent;
  lab: Lab;
  listener: Listener;
}

interface IWorkerFixtures {
  server: JupyterServer;
  profile: BrowserContext;
}

/** Galata's `test`. The tests of one worker share a server, and the browser's caches. */
export const test = galata.extend<ITestFixtures, IWorkerFixtures>({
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

  // Each test loads Lab in a new page. Chromium caches its scripts and their compiled code in a
  // profile, which Playwright's usual context for each test would throw away.
  profile: [
    async ({ playwright, launchOptions, headless }, use, { project }) => {
      const { viewport, permissions, actionTimeout = 0 } = project.use;
      const options = { ...launchOptions, headless, viewport, permissions };
      // With '' for a folder, Playwright makes a temporary one and removes it.
      const profile = await playwright.chromium.launchPersistentContext('', options);
      profile.setDefaultTimeout(actionTimeout);
      await use(profile);
      await profile.close();
    },
    { scope: 'worker' }
  ],
  context: async ({ profile, server }, use) => {
    await use(profile);
    await resetProfile(profile, new URL(server.url).origin);
  },

  // Turn off Galata's mocks and clean-up, which support neither a base URL nor a token.
  autoGoto: false,
  mockConfig: false,
  mockSettings: false,
  mockState: false,
  mockUser: false,
  kernels: null,
  sessions: null,
  terminals: null,
  tmpPath: '',

  // Automatic, so that each test starts without sessions, whichever test ran before it.
  agent: [
    async ({ server }, use, testInfo) => {
      const agent = new Agent(server);
      await agent.deleteAllSessions();
      server.log = '';
      await use(agent);
      if (testInfo.status !== testInfo.expectedStatus) {
        await testInfo.attach('server log', { body: server.log.slice(-MAX_LOG_LENGTH) });
      }
    },
    { auto: true }
  ],

  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern.
  listener: async ({}, use) => {
    const listener = await Listener.start({
      '/leaflet.js': require.resolve('leaflet/dist/leaflet.js'),
      '/leaflet.css': require.resolve('leaflet/dist/leaflet.css')
    });
    await use(listener);
    listener.close();
  },

  lab: async ({ page, server }, use) => {
    const pluginErrors: string[] = [];
    page.on('pageerror', ({ stack = '' }) => {
      if (stack.includes(PLUGIN)) {
        pluginErrors.push(stack);
      }
    });
    // The plugin asked for a newer version of one of Lab's modules than this Lab has.
    page.on('console', message => {
      if (/Unsatisfied version/.test(message.text()) && message.location().url.includes(PLUGIN)) {
        pluginErrors.push(message.text());
      }
    });
    if (process.env.REPLY_DELAY_MS) {
      await delayReplies(page, Number(process.env.REPLY_DELAY_MS));
    }
    await use(new Lab(page, server));
    expect(pluginErrors).toEqual([]);
  }
});
