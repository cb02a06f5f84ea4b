/** Stand-ins for the server, so that models are tested without a network. */

import type { ISession, IStatus } from '@jupyter-exec-agent/wire';
import { ServerConnection } from '@jupyterlab/services';
import { nullTranslator } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';
import { Client } from '../src/client';
import type { IChange, IChangeFeed, IConnection } from '../src/tokens';

const BASE_URL = 'http://jupyter.test/user/a/';

/** An event feed on which a test emits the events. */
export class FakeFeed implements IChangeFeed {
  readonly changed = new Signal<this, IChange>(this);
  readonly connectionChanged = new Signal<this, boolean>(this);
  isBroken = false;

  emit(change: Partial<IChange>): void {
    if (!this.isBroken) {
      this.changed.emit({
        session_id: 's',
        state: 'busy',
        run_ids: [],
        job_ids: [],
        attention: false,
        access: false,
        ...change
      });
    }
  }
}

/** A real client whose requests are answered by a function, without a network. */
export function mockClient(answer: (url: URL, request: Request) => Response | Promise<Response>) {
  const fetch = async (input: RequestInfo) => {
    const request = input as Request;
    return answer(new URL(request.url), request);
  };
  return new Client(
    ServerConnection.makeSettings({ baseUrl: BASE_URL, fetch }),
    nullTranslator.load('')
  );
}

/** An error reply in the server's format. */
export function errorResponse(status: number, code: string): Response {
  return Response.json({ code, message: 'Refused.', hint: 'Try this.' }, { status });
}

/** Sessions and runs in memory, with a client that reads them and a feed of their changes. */
export class FakeServer implements IConnection {
  readonly feed = new FakeFeed();
  readonly client = mockClient(url => this._answer(url));
  /** Oldest first. */
  sessions: ISession[] = [];
  runs: IStatus[] = [];
  /** The routes that the client has requested. */
  requests: string[] = [];

  /** Advance the clock, and return the new time. */
  tick(seconds = 1): string {
    this._seconds += seconds;
    return new Date(this._seconds * 1000).toISOString();
  }

  addSession(id: string, fields: Partial<ISession> = {}): ISession {
    const now = this.tick();
    const session: ISession = {
      session_id: id,
      name: null,
      language: 'python',
      kernel_id: null,
      grants: [],
      state: 'idle',
      isolation: { backend: 'bubblewrap', network: false, description: '', not_stopped: [] },
      provider: 'local',
      kernel_name: 'python3',
      remote: false,
      cwd: '',
      artifact_dir: '',
      notebook_path: '',
      run_count: 0,
      active_run_id: null,
      created_at: now,
      last_activity: now,
      stated_state: null,
      state_reason: null,
      mail_count: 0,
      can_checkpoint: true,
      restorable: null,
      fork_of: null,
      project: false,
      interpreter: null,
      notices: [],
      forked_after_run_id: null,
      restore: null,
      ...fields
    };
    this.sessions.push(session);
    this.feed.emit({ session_id: id });
    return session;
  }

  updateSession(session: ISession, fields: Partial<ISession>): void {
    Object.assign(session, fields);
    this.feed.emit({ session_id: session.session_id });
  }

  addRun(fields: Partial<IStatus> = {}): IStatus {
    const id = `r${this.runs.length + 1}`;
    const run: IStatus = {
      run_id: id,
      job_id: id,
      session_id: 's',
      status: 'completed',
      terminal: true,
      background: false,
      description: null,
      first_line: '',
      hosts: [],
      file_action: null,
      cell: null,
      change_count: 0,
      language: 'python',
      actor: 'agent',
      created_at: this.tick(),
      started_at: null,
      finished_at: null,
      duration_ms: null,
      last_line: '',
      progress: null,
      attachment_count: 0,
      tool_call_count: 0,
      error: null,
      is_restore: false,
      undone_by: null,
      code: null
    };
    this.runs.push(run);
    this.updateRun(run, { status: run.status, ...fields });
    return run;
  }

  addRuns(count: number): void {
    for (let n = 0; n < count; n++) {
      this.addRun();
    }
  }

  updateRun(run: IStatus, fields: Partial<IStatus>): void {
    Object.assign(run, fields);
    run.terminal = run.status !== 'queued' && run.status !== 'running';
    const job_ids = run.background && fields.status ? [run.run_id] : [];
    this.feed.emit({ session_id: run.session_id, run_ids: [run.run_id], job_ids });
  }

  /** Run `action` with its events dropped, as when the event stream is down, and then reconnect. */
  whileDisconnected(action: () => void): void {
    this.feed.isBroken = true;
    action();
    this.feed.isBroken = false;
    this.feed.connectionChanged.emit(true);
  }

  private _answer(url: URL): Response {
    const route = url.pathname.replace(/.*\/v1\//, '');
    this.requests.push(route);
    const [resource, id, part] = route.split('/');
    const page = <T>(key: string, all: T[], keep: (item: T) => boolean) => {
      const before = Number(url.searchParams.get('cursor') ?? all.length);
      const rest = all.slice(0, before).filter(keep);
      const items = rest.slice(-Number(url.searchParams.get('limit')));
      const next = items[0] && items.length < rest.length ? String(all.indexOf(items[0])) : null;
      return Response.json({ [key]: items.toReversed(), next_cursor: next });
    };
    const one = (item?: object) => (item ? Response.json(item) : errorResponse(404, 'not_found'));

    if (resource === 'jobs') {
      return page('jobs', this.runs, run => run.background && !run.terminal);
    }
    if (resource === 'runs') {
      return one(this.runs.find(run => run.run_id === id));
    }
    if (part === 'runs') {
      return page('runs', this.runs, run => run.session_id === id);
    }
    const states = url.searchParams.get('state');
    return id
      ? one(this.sessions.find(session => session.session_id === id))
      : page('sessions', this.sessions, session => states?.includes(session.state) ?? true);
  }

  private _seconds = 0;
}
