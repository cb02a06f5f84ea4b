import { defineConfig } from '@playwright/test';
import { existsSync } from 'node:fs';
import path from 'node:path';

function findChromium(): string {
  const found = (process.env.PATH ?? '')
    .split(path.delimiter)
    .flatMap(folder => ['chromium', 'chromium-browser'].map(name => path.join(folder, name)))
    .find(file => existsSync(file));
  const chromium = process.env.CHROMIUM ?? found;
  if (!chromium) {
    throw new Error('Install Chromium (apt-get install chromium), or set CHROMIUM to its path.');
  }
  return chromium;
}

/** No name resolves, so whatever a test sees was drawn without the internet. */
const NO_OTHER_HOSTS = [
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'
];

export default defineConfig({
  projects: [
    { name: 'tests', testDir: 'tests' },
    { name: 'measure', testDir: 'measure', timeout: 20 * 60_000 }
  ],
  outputDir: 'test-results',
  reporter: 'list',
  workers: 2,
  // Share out tests and not files, so that no worker is left with a long file at the end.
  fullyParallel: true,
  retries: 0,
  forbidOnly: true,
  // These only bound a failure. No test passes or fails by its speed.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1280, height: 800 },
    actionTimeout: 30_000,
    screenshot: 'only-on-failure',
    permissions: ['clipboard-read', 'clipboard-write'],
    launchOptions: {
      executablePath: findChromium(),
      args: ['--disable-gpu', '--disable-quic', ...NO_OTHER_HOSTS]
    }
  }
});
