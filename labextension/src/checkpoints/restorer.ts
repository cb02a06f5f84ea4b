import type { IRestore, ISession, IStateChoice } from '@jupyter-exec-agent/wire';
import { Notification } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import { ApiError } from '../errors';
import { runTitle } from '../labels';
import { isActive } from '../models/sessions';
import type { IClient } from '../tokens';
import { confirmRestore, offerNearest, offerPartial } from './dialogs';
import { forkUnderUniqueName } from './fork';

/** Leads a person through a restore or a fork. Each method returns null if they decide against it. */
export class Restorer {
  constructor(
    private readonly _client: IClient,
    private readonly _trans: TranslationBundle
  ) {}

  async restore(session: ISession, state: IStateChoice): Promise<IRestore | null> {
    const answer = await this._confirm(session, state);
    if (!answer) {
      return null;
    }
    return this._attempt(this._trans.__('Restoring the variables…'), state, choice =>
      this._client.restore(session.session_id, answer.files ? { ...choice, files: true } : choice)
    );
  }

  fork(session: ISession, state: IStateChoice): Promise<ISession | null> {
    return this._attempt(this._trans.__('Forking the session…'), state, choice =>
      forkUnderUniqueName(this._client, session, choice, this._trans)
    );
  }

  /** It does not ask if no work would be undone. */
  private async _confirm(
    session: ISession,
    state: IStateChoice
  ): Promise<{ files: boolean } | null> {
    const trans = this._trans;
    if (state.before_run) {
      const [run, newest] = await Promise.all([
        this._client.status(state.before_run),
        this._client.runs(session.session_id, { limit: 1 })
      ]);
      if (run.is_restore && newest.items[0]?.run_id === run.run_id && run.actor === 'human') {
        return { files: run.change_count > 0 };
      }
      return confirmRestore(
        trans.__('Go back to before “%1”?', runTitle(run, trans)),
        trans.__('Go Back'),
        trans.__('What this run and all later runs did to the variables is undone.'),
        trans
      );
    }
    if (state.checkpoint) {
      return confirmRestore(
        trans.__('Restore this checkpoint?'),
        trans.__('Restore'),
        trans.__('Its variables replace the present ones. What later runs did to them is undone.'),
        trans
      );
    }
    if (!isActive(session)) {
      return { files: false };
    }
    return confirmRestore(
      trans.__('Restore the lost variables?'),
      trans.__('Restore'),
      trans.__('The session has a new kernel. What runs have done to its variables is undone.'),
      trans,
      false
    );
  }

  /** Send the request. If it is refused and something close to it would work, offer that. */
  private async _attempt<T>(
    progress: string,
    state: IStateChoice,
    send: (state: IStateChoice) => Promise<T>
  ): Promise<T | null> {
    const pending = Notification.emit(progress, 'in-progress', { autoClose: false });
    try {
      return await send(state).finally(() => Notification.dismiss(pending));
    } catch (error) {
      const alternative = await this._offerAlternative(state, error);
      return alternative && this._attempt(progress, alternative, send);
    }
  }

  /** Throws the error again if it is none that has a dialog of its own. */
  private async _offerAlternative(
    state: IStateChoice,
    error: unknown
  ): Promise<IStateChoice | null> {
    const trans = this._trans;
    if (!(error instanceof ApiError)) {
      throw error;
    }
    if (error.details?.unsaved) {
      const { cause, nearest_checkpoint_id, nearest_after_run_id } = error.details.unsaved;
      const title = nearest_after_run_id && (await this._titleOf(nearest_after_run_id));
      const isAccepted = await offerNearest(cause, title, trans);
      return isAccepted && nearest_checkpoint_id ? { checkpoint: nearest_checkpoint_id } : null;
    }
    if (error.details?.allows_partial && !state.partial) {
      return (await offerPartial(error.reason, trans)) ? { ...state, partial: true } : null;
    }
    throw error;
  }

  /** A fork's checkpoint can be from after a run of its parent, whose record may be gone. */
  private _titleOf(runId: string): Promise<string> {
    return this._client.status(runId).then(
      run => runTitle(run, this._trans),
      () => runId
    );
  }
}
