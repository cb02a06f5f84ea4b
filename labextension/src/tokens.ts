import { type ReadonlyPartialJSONObject, Token } from '@lumino/coreutils';
import type { Client } from './client';
import type { IChangeFeed } from './feed';
import type { JobsModel } from './models/jobs';
import type { SessionsModel } from './models/sessions';
import type { SessionWidget } from './session/widget';
import type { ISession } from './wire';

/** The translation domain. */
export const DOMAIN = 'jupyter_exec_agent';

export const CommandIDs = {
  showSidebar: 'exec-agent:show-sidebar',
  playDemo: 'exec-agent:play-demo',
  startTask: 'exec-agent:start-task',
  openSession: 'exec-agent:open-session',
  toggleVariables: 'exec-agent:toggle-variables',
  cancelRun: 'exec-agent:cancel-run',
  closeSession: 'exec-agent:close-session',
  openConsole: 'exec-agent:open-console',
  openNotebook: 'exec-agent:open-notebook',
  continueInNotebook: 'exec-agent:continue-in-notebook',
  exportSession: 'exec-agent:export-session',
  verifySession: 'exec-agent:verify-session',
  replaySession: 'exec-agent:replay-session',
  openAttachment: 'exec-agent:open-attachment',
  downloadAttachment: 'exec-agent:download-attachment',
  copyAttachmentPath: 'exec-agent:copy-attachment-path'
} as const;

/** What a model needs: a way to ask the server, and word of when to ask again. */
export interface IConnection {
  readonly client: Client;
  readonly feed: IChangeFeed;
}

/** The connection to the server extension, and the models that all plugins share. */
export interface IExecAgent extends IConnection {
  readonly sessions: SessionsModel;
  readonly jobs: JobsModel;
}

export const IExecAgent = new Token<IExecAgent>(
  'jupyter-exec-agent:IExecAgent',
  'The sessions and jobs of agents, and the client that reads them.'
);

export interface ISessionViews {
  /** The session that a command acts on: `sessionId`, else the one in view, else the latest. */
  target(args: ReadonlyPartialJSONObject): ISession | undefined;

  /** Bring a session's view to the front, opening it if need be. */
  open(sessionId: string): SessionWidget;
}

export const ISessionViews = new Token<ISessionViews>(
  'jupyter-exec-agent:ISessionViews',
  'The session views that are open.'
);
