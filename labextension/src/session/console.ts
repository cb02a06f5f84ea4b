import type { ISession } from '@jupyter-exec-agent/wire';
import { type ISessionContext, Notification } from '@jupyterlab/apputils';
import type { ConsolePanel } from '@jupyterlab/console';
import type { Kernel } from '@jupyterlab/services';
import type { TranslationBundle } from '@jupyterlab/translation';
import { sessionTitle } from '../labels';
import { LiveModel } from '../models/live';
import type { IChange, IConnection } from '../tokens';
import { watchWhileVisible } from '../visibility';

const NOTIFICATION_MS = 15_000;

/**
 * The path of a session's console. The server recognises it, and starts no ordinary kernel for it.
 */
export function consolePath(sessionId: string): string {
  return `agent-console-${sessionId}/console`;
}

/** The inverse of `consolePath`. Undefined for any other console. */
export function sessionIdOfConsole(path: string): string | undefined {
  return /^agent-console-(session-\w+)\//.exec(path)?.[1];
}

export function consoleName(session: ISession, trans: TranslationBundle): string {
  return trans.__('Console: %1', sessionTitle(session));
}

/**
 * Keeps a console connected to its session's current kernel, and never to another kernel.
 *
 * Only `load` connects the console, because loads never overlap. If two requests to connect
 * overlapped, Lab would shut down the kernel of the first, which is the agent's.
 */
export class SessionConsole extends LiveModel {
  constructor(
    private readonly _connection: IConnection,
    panel: ConsolePanel,
    private readonly _sessionId: string,
    private readonly _trans: TranslationBundle
  ) {
    super(_connection.feed);
    const context = panel.sessionContext;
    this._context = context;
    // Opening or restoring the console must not start a kernel for a stopped session.
    context.kernelPreference = { shouldStart: false };
    // Change Kernel calls this method, and so does Restart when there is no kernel. Replace it,
    // because Lab has no option to refuse a change, and a change shuts down the previous kernel.
    this._originalChangeKernel = context.changeKernel.bind(context);
    context.changeKernel = requested => this._onKernelRequest(requested);
    watchWhileVisible(this, panel);
  }

  protected isAffectedBy(change: IChange): boolean {
    return change.session_id === this._sessionId;
  }

  protected async load(): Promise<void> {
    const context = this._context;
    const kernelRequested = this._kernelRequested;
    this._kernelRequested = false;
    await context.initialize();
    const session = await this._connection.client.session(this._sessionId);
    const id = session.kernel_id;
    const mustStart = id === null && kernelRequested;
    const isUpToDate = id === (this._kernel?.id ?? null);
    if (isUpToDate && !mustStart) {
      return;
    }

    // This disconnects the console if its kernel is gone, which Lab would notice only later.
    await context.sessionManager.refreshRunning();
    const shouldConnect = id !== null || (mustStart && !this._kernel);
    if (context.isDisposed || !shouldConnect) {
      return;
    }
    context.session?.dispose();
    // Without an id, the server starts the session's kernel. Lab shows a failure in a dialog.
    await this._originalChangeKernel(id === null ? {} : { id }).catch(console.error);
    // In Jupyter Notebook the console has a browser tab of its own, which knows only its path.
    await context.session?.setName(consoleName(session, this._trans));
  }

  private get _kernel(): Kernel.IKernelConnection | null {
    return this._context.session?.kernel ?? null;
  }

  private async _onKernelRequest(
    requested: Partial<Kernel.IModel> = {}
  ): Promise<Kernel.IKernelConnection | null> {
    this._kernelRequested = true;
    await this.refresh();
    const kernel = this._kernel;
    if (this.error) {
      Notification.error(this.error.message, { autoClose: NOTIFICATION_MS });
    } else if (kernel && requested.id !== kernel.id && requested.name !== kernel.name) {
      Notification.warning(
        this._trans.__(
          'This console stays on the kernel of the agent’s session. For another kernel, open a new console.'
        ),
        { autoClose: NOTIFICATION_MS }
      );
    }
    return kernel;
  }

  private readonly _context: ISessionContext;
  private readonly _originalChangeKernel: ISessionContext['changeKernel'];
  /** Whether the person has asked for a kernel since the last load. */
  private _kernelRequested = false;
}
