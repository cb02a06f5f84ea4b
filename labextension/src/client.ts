import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import type {
  ExportFormat,
  ExportView,
  IAttachment,
  IInfo,
  ILogPage,
  IMail,
  IReplay,
  IRun,
  IRunOutputs,
  ISession,
  IStatus,
  ISummarySection,
  ITask,
  IToolCall,
  IVariable,
  IVerification,
  Stream
} from './wire';

type Query = Record<string, string | number | undefined>;

/** The most items that the server puts in one page. */
export const MAX_PAGE = 500;

export interface IPage<T> {
  items: T[];
  /** Null on the last page. */
  cursor: string | null;
}

export interface IPaging {
  limit: number;
  cursor?: string;
}

/** A call that the server did not carry out. The message ends with what to do next. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string
  ) {
    super(message);
  }

  static is(error: unknown, code: string): boolean {
    return error instanceof Refusal && error.code === code;
  }
}

/** The REST API of the server extension. */
export class Client {
  constructor(private readonly _settings: ServerConnection.ISettings) {}

  get mcpUrl(): string {
    return URLExt.join(this._settings.baseUrl, 'exec-agent/mcp');
  }

  /** The time by the server's clock, in milliseconds, since that clock stamps the runs. */
  now(): number {
    return Date.now() + this._skew;
  }

  info(): Promise<IInfo> {
    return this._get('info');
  }

  sessions(paging: IPaging, state?: string): Promise<IPage<ISession>> {
    return this._list('sessions', 'sessions', { ...paging, state });
  }

  session(id: string): Promise<ISession> {
    return this._get(`sessions/${encodeURIComponent(id)}`);
  }

  createSession(name: string): Promise<ISession> {
    return this._send('POST', 'sessions', { name });
  }

  closeSession(id: string): Promise<ISession> {
    return this._send('DELETE', `sessions/${id}`);
  }

  variables(id: string, paging: IPaging): Promise<IPage<IVariable>> {
    return this._list(`sessions/${id}/variables`, 'variables', { ...paging });
  }

  summary(id: string, paging: IPaging): Promise<IPage<ISummarySection>> {
    return this._list(`sessions/${id}/summary`, 'sections', { ...paging });
  }

  async exportSession(id: string, view: ExportView, format: ExportFormat): Promise<Blob> {
    return (await this._read(`sessions/${id}/notebook`, { view, format })).blob();
  }

  verify(id: string): Promise<IVerification> {
    return this._get(`sessions/${id}/verification`);
  }

  /** Starts a replay, or joins the one that runs. */
  startReplay(id: string): Promise<IReplay> {
    return this._send('POST', `sessions/${id}/replay`);
  }

  replay(id: string, waitSecs: number): Promise<IReplay> {
    return this._get(`sessions/${id}/replay`, { wait_secs: waitSecs });
  }

  cancelReplay(id: string): Promise<IReplay> {
    return this._send('DELETE', `sessions/${id}/replay`);
  }

  mail(id: string, paging: IPaging): Promise<IPage<IMail>> {
    return this._list(`sessions/${id}/mail`, 'messages', { ...paging });
  }

  sendMail(id: string, body: string): Promise<IMail> {
    return this._send('POST', `sessions/${id}/mail`, { body });
  }

  runs(sessionId: string, paging: IPaging): Promise<IPage<IStatus>> {
    return this._list(`sessions/${sessionId}/runs`, 'runs', { ...paging });
  }

  activeJobs(paging: IPaging): Promise<IPage<IStatus>> {
    return this._list('jobs', 'jobs', { ...paging, status: 'queued,running' });
  }

  startRun(sessionId: string, code: string, description: string): Promise<IRun> {
    return this._send('POST', `sessions/${sessionId}/runs`, { code, description });
  }

  run(id: string, waitSecs?: number): Promise<IRun> {
    return this._get(`runs/${id}`, { wait_secs: waitSecs });
  }

  status(id: string): Promise<IStatus> {
    return this._get(`runs/${id}/status`);
  }

  outputs(id: string): Promise<IRunOutputs> {
    return this._get(`runs/${id}/outputs`);
  }

  log(
    id: string,
    range: { stream: Stream; start_line: number; end_line: number; offset?: number }
  ): Promise<ILogPage> {
    return this._get(`runs/${id}/log`, range);
  }

  toolCalls(id: string, paging: IPaging): Promise<IPage<IToolCall>> {
    return this._list(`runs/${id}/tool-calls`, 'tool_calls', { ...paging });
  }

  cancelRun(id: string): Promise<IRun> {
    return this._send('POST', `runs/${id}/cancel`);
  }

  attachments(sessionId: string, runId: string, paging: IPaging): Promise<IPage<IAttachment>> {
    return this._list(`sessions/${sessionId}/artifacts`, 'artifacts', { ...paging, run_id: runId });
  }

  startTask(task: string, tests?: string): Promise<ITask> {
    return this._send('POST', 'agent-runs', { task, tests });
  }

  /** The task that a session was made for, if any. */
  async taskOf(sessionId: string): Promise<ITask | null> {
    const query = { session_id: sessionId, limit: 1 };
    const {
      items: [task]
    } = await this._list<{ runId: string }>('agent-runs', 'agent_runs', query);
    return task ? this._get(`agent-runs/${task.runId}`) : null;
  }

  cancelTask(id: string): Promise<unknown> {
    return this._send('POST', `agent-runs/${id}/cancel`);
  }

  file(path: string): Promise<Response> {
    return this._read(`files/${URLExt.encodeParts(path)}`);
  }

  /** An address for an image or a link, which the browser fetches with its cookie. */
  fileUrl(path: string, query: Query = {}): string {
    // JupyterHub asks for the XSRF token on such reads too.
    const _xsrf = /(?:^|; )_xsrf=([^;]*)/.exec(document.cookie)?.[1];
    return this._url(`files/${URLExt.encodeParts(path)}`, {
      ...query,
      _xsrf,
      no_track_activity: 1
    });
  }

  /** The workspace's file that a link leads to, if it leads to one. */
  filePath(link: string): string | null {
    const start = this._url('files/');
    const address = link.replace(/[?#].*/, '');
    return address.startsWith(start) ? decodeURIComponent(address.slice(start.length)) : null;
  }

  private async _list<T>(route: string, key: string, query: Query): Promise<IPage<T>> {
    const reply = await this._get<Record<string, unknown>>(route, query);
    return { items: reply[key] as T[], cursor: reply.next_cursor as string | null };
  }

  private async _get<T>(route: string, query?: Query): Promise<T> {
    return (await (await this._read(route, query)).json()) as T;
  }

  /** Watching is not activity: it must not keep an idle server from being culled. */
  private _read(route: string, query?: Query): Promise<Response> {
    return this._request(this._url(route, { ...query, no_track_activity: 1 }), {});
  }

  private async _send<T>(method: string, route: string, body?: object): Promise<T> {
    const init = { method, body: body && JSON.stringify(body) };
    return (await (await this._request(this._url(route), init)).json()) as T;
  }

  private async _request(url: string, init: RequestInit): Promise<Response> {
    const response = await ServerConnection.makeRequest(url, init, this._settings);
    // The header counts whole seconds, so a small difference says nothing.
    const skew = Date.parse(response.headers.get('Date') ?? '') - Date.now();
    this._skew = Math.abs(skew) > 5000 ? skew : 0;
    if (!response.ok) {
      throw await refusalOf(response);
    }
    return response;
  }

  private _url(route: string, query: Query = {}): string {
    const url = new URL(URLExt.join(this._settings.baseUrl, 'exec-agent/v1', route));
    for (const [key, value] of Object.entries(query)) {
      if (value !== undefined) {
        url.searchParams.set(key, String(value));
      }
    }
    return url.href;
  }

  private _skew = 0;
}

/** A proxy, or a server without the extension, does not answer in the extension's shape. */
async function refusalOf(response: Response): Promise<Refusal> {
  const body = (await response.json().catch(() => ({}))) as Record<string, string | undefined>;
  const message = body.message ?? `${response.status} ${response.statusText}`;
  return new Refusal(
    body.code ?? `http_${response.status}`,
    `${message} ${body.hint ?? ''}`.trim()
  );
}

/** Read pages until there are `count` items, or no more. */
export async function collect<T>(
  read: (paging: IPaging) => Promise<IPage<T>>,
  count = Infinity
): Promise<IPage<T>> {
  const items: T[] = [];
  let cursor: string | null = null;
  do {
    const limit = Math.min(count - items.length, MAX_PAGE);
    const page: IPage<T> = await read({ limit, cursor: cursor ?? undefined });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor !== null && items.length < count);
  return { items, cursor };
}
