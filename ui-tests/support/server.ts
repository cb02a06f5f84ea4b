import { expect } from '@playwright/test';
import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';

const OPTIONAL = path.join(__dirname, '../../.test-environments/notebook-extensions');
const FAST_STARTUP = path.join(__dirname, '../../tests/fast_startup');

/** The environment of a server that has jupyter-collaboration, which `scripts/test` installs. */
export const WITH_COLLABORATION = {
  PYTHONPATH: [FAST_STARTUP, OPTIONAL].join(path.delimiter),
  JUPYTER_PATH: path.join(OPTIONAL, 'share/jupyter'),
  JUPYTER_CONFIG_PATH: path.join(OPTIONAL, 'etc/jupyter')
};

const BASE_PATH = '/user/a';

/** A real Jupyter server, set up as on a hub: under a base URL, with a token and XSRF checks. */
export class JupyterServer {
  readonly token = randomUUID();
  private readonly _home = mkdtempSync(path.join(tmpdir(), 'exec-agent-ui-'));
  readonly root = path.join(this._home, 'mon projet été');
  log = '';

  get url(): string {
    return `http://127.0.0.1:${this._port}${BASE_PATH}`;
  }

  /** Start the server. After `stop`, it keeps its address and its record. */
  async start(extra: { args?: string[]; env?: NodeJS.ProcessEnv } = {}): Promise<void> {
    this._port ||= await freePort();
    mkdirSync(this.root, { recursive: true });
    const settings = path.join(
      this._home,
      'config/lab/user-settings/@jupyterlab/apputils-extension'
    );
    mkdirSync(settings, { recursive: true });
    writeFileSync(
      path.join(settings, 'notification.jupyterlab-settings'),
      '{"fetchNews": "false"}'
    );

    const args = [
      'lab',
      `--config=${path.join(__dirname, '../jupyter_server_config.py')}`,
      `--ServerApp.port=${this._port}`,
      `--ServerApp.base_url=${BASE_PATH}/`,
      `--ServerApp.root_dir=${this.root}`,
      ...(extra.args ?? [])
    ];
    const env = {
      ...process.env,
      // Shortens the start of the server and of its kernels, as in the Python tests.
      PYTHONPATH: FAST_STARTUP,
      JUPYTER_TOKEN: this.token,
      JUPYTER_CONFIG_DIR: path.join(this._home, 'config'),
      JUPYTER_DATA_DIR: path.join(this._home, 'data'),
      JUPYTER_RUNTIME_DIR: path.join(this._home, 'runtime'),
      IPYTHONDIR: path.join(this._home, 'ipython'),
      ...extra.env
    };
    const child = spawn('jupyter', args, {
      env,
      cwd: this.root,
      stdio: ['ignore', 'ignore', 'pipe']
    });
    child.stderr.on('data', chunk => (this.log += String(chunk)));
    this._process = child;
    await once(child, 'spawn');

    const isUp = () =>
      fetch(`${this.url}/api`).then(
        reply => reply.ok,
        () => false
      );
    await expect
      .poll(async () => child.exitCode !== null || isUp(), { intervals: [100], timeout: 60_000 })
      .toBe(true);
    expect(child.exitCode, this.log).toBeNull();
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    if (this._process?.kill(signal)) {
      await once(this._process, 'exit');
    }
    this._process = undefined;
  }

  async dispose(): Promise<void> {
    await this.stop();
    rmSync(this._home, { recursive: true, force: true });
  }

  private _port = 0;
  private _process?: ChildProcess;
}

async function freePort(): Promise<number> {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), 'close');
  return port;
}
