import type { IAccessRequest, ICheckpoint, IRun, ISession } from '@jupyter-exec-agent/wire';
import { expect } from '@playwright/test';
import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { JupyterServer } from './server';

/** Keeps a run going for as long as a test needs, so that no test has to sleep. */
export interface IGate {
  /** A line of Python that blocks while the gate is closed. */
  waitCode: string;
  open: () => void;
  close: () => void;
}

/** Stands in for an agent: a client of the REST API, outside the browser. */
export class Agent {
  constructor(private readonly _server: JupyterServer) {}

  workspacePath(...parts: string[]): string {
    return path.join(this._server.root, 'agent-workspace', ...parts);
  }

  /** Send a request to a route under the server's base URL. An error reply throws. */
  async request<T>(method: string, route: string, body?: object): Promise<T> {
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

  createSession(name: string, language = 'python'): Promise<ISession> {
    return this.request('POST', 'exec-agent/v1/sessions', { name, language });
  }

  getSession({ session_id }: ISession): Promise<ISession> {
    return this.request('GET', `exec-agent/v1/sessions/${session_id}`);
  }

  closeSession({ session_id }: ISession): Promise<ISession> {
    return this.request('DELETE', `exec-agent/v1/sessions/${session_id}`);
  }

  run({ session_id }: ISession, code: string, description?: string): Promise<IRun> {
    return this.request('POST', `exec-agent/v1/sessions/${session_id}/runs`, { code, description });
  }

  /** Run code, and wait until the variables after it are saved. */
  async runAndSave(session: ISession, code: string, description?: string): Promise<IRun> {
    const run = await this.run(session, code, description);
    await expect
      .poll(async () => (await this.checkpoints(session))[0]?.after_run_id)
      .toBe(run.run_id);
    return run;
  }

  /** Newest first. */
  async checkpoints({ session_id }: ISession): Promise<ICheckpoint[]> {
    const route = `exec-agent/v1/sessions/${session_id}/checkpoints`;
    return (await this.request<{ checkpoints: ICheckpoint[] }>('GET', route)).checkpoints;
  }

  startJob({ session_id }: ISession, code: string, description?: string): Promise<IRun> {
    return this.request('POST', `exec-agent/v1/sessions/${session_id}/jobs`, { code, description });
  }

  /** It resolves with the person's answer. */
  requestAccess({ session_id }: ISession, reason: string, wanted: object): Promise<IAccessRequest> {
    const route = `exec-agent/v1/sessions/${session_id}/access-requests`;
    return this.request('POST', route, { reason, wait_secs: 200, ...wanted });
  }

  /** A gate that starts closed. */
  createGate(): IGate {
    const name = `gate-${randomUUID()}`;
    return {
      waitCode: `while not __import__("os").path.exists("${name}"): __import__("time").sleep(0.02)`,
      open: () => writeFileSync(this.workspacePath(name), ''),
      close: () => rmSync(this.workspacePath(name))
    };
  }

  /** Delete every agent session with its record, and every Jupyter session. */
  async deleteAllSessions(): Promise<void> {
    const { sessions } = await this.request<{ sessions: ISession[] }>(
      'GET',
      'exec-agent/v1/sessions?limit=500'
    );
    for (const session of sessions) {
      await this.closeSession(session);
      await this.request('DELETE', `exec-agent/v1/sessions/${session.session_id}/record`);
    }
    for (const { id } of await this.request<{ id: string }[]>('GET', 'api/sessions')) {
      await this.request('DELETE', `api/sessions/${id}`);
    }
  }
}
