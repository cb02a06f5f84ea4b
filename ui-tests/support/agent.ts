import type { IRun, ISession } from '@jupyter-exec-agent/wire';
import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { JupyterServer } from './server';

/** Plays the agent: a client of the REST API, outside the browser. */
export class Agent {
  constructor(private readonly _server: JupyterServer) {}

  readonly workspace = (...parts: string[]) =>
    path.join(this._server.root, 'agent-workspace', ...parts);

  async call<T>(method: string, route: string, body?: object): Promise<T> {
    const response = await fetch(`${this._server.url}/${route}`, {
      method,
      headers: { Authorization: `token ${this._server.token}`, Connection: 'close' },
      body: body && JSON.stringify(body)
    });
    const text = await response.text();
    if (!response.ok) {
      throw new Error(`${method} ${route}: ${response.status} ${text}`);
    }
    return JSON.parse(text || 'null') as T;
  }

  create(name: string, language = 'python'): Promise<ISession> {
    return this.call('POST', 'exec-agent/v1/sessions', { name, language });
  }

  read({ session_id }: ISession): Promise<ISession> {
    return this.call('GET', `exec-agent/v1/sessions/${session_id}`);
  }

  close({ session_id }: ISession): Promise<ISession> {
    return this.call('DELETE', `exec-agent/v1/sessions/${session_id}`);
  }

  run({ session_id }: ISession, code: string, description?: string): Promise<IRun> {
    return this.call('POST', `exec-agent/v1/sessions/${session_id}/runs`, { code, description });
  }

  job({ session_id }: ISession, code: string, description?: string): Promise<IRun> {
    return this.call('POST', `exec-agent/v1/sessions/${session_id}/jobs`, { code, description });
  }

  /** A line of Python that waits until the test opens the gate, so that no test has to sleep. */
  gate(): { wait: string; open: () => void; shut: () => void } {
    const name = `gate-${randomUUID()}`;
    return {
      wait: `while not __import__("os").path.exists("${name}"): __import__("time").sleep(0.02)`,
      open: () => writeFileSync(this.workspace(name), ''),
      shut: () => rmSync(this.workspace(name))
    };
  }

  /** Leave the server as if no agent had used it. */
  async forgetAll(): Promise<void> {
    const { sessions } = await this.call<{ sessions: ISession[] }>(
      'GET',
      'exec-agent/v1/sessions?limit=500'
    );
    for (const session of sessions) {
      await this.close(session);
      await this.call('DELETE', `exec-agent/v1/sessions/${session.session_id}/record`);
    }
    for (const { id } of await this.call<{ id: string }[]>('GET', 'api/sessions')) {
      await this.call('DELETE', `api/sessions/${id}`);
    }
  }
}
