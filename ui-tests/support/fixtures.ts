import { test as galata } from '@jupyterlab/galata';
import { expect } from '@playwright/test';
import { Agent } from './agent';
import { Lab } from './lab';
import { JupyterServer } from './server';

export { expect };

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
    page.on(
      'pageerror',
      ({ stack = '' }) => stack.includes('jupyter-exec-agent') && crashes.push(stack)
    );
    await use(new Lab(page, server));
    expect(crashes).toEqual([]);
  }
});
