/** Plays the demo script that the command line plays too. */

import type { IEditedFile } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';
import script from '../../jupyter_exec_agent/demo.json';
import { isApiError } from './errors';
import type { IClient } from './tokens';

/** The pause after each step, so that a person sees it arrive. */
const PAUSE_MS = 700;

/** How long the diff of an edit stays in front. */
const REVIEW_MS = 3500;

/** How long one request waits for a step to end. */
const WAIT_SECS = 30;

const STORAGE_KEY = 'jupyter-exec-agent:demo';

/** How far a demo has come. */
interface IPosition {
  sessionName: string;
  step: number;
}

/** Brings what the demo does into view. */
interface IStage {
  showSession: (sessionId: string) => Promise<unknown>;
  showChanges: (sessionId: string, runId: string) => Promise<unknown>;
}

/** Plays the demo as an agent would, and keeps its place, so that it can go on after a reload. */
export class DemoPlayer {
  /** `_storage` is the browser tab's own, so that no other tab goes on with this demo. */
  constructor(
    private readonly _client: IClient,
    private readonly _storage: Pick<Storage, 'getItem' | 'setItem' | 'removeItem'>,
    private readonly _trans: TranslationBundle
  ) {}

  /** Whether a demo was begun in this tab, and has not ended. */
  get isUnfinished(): boolean {
    return this._position !== null;
  }

  /**
   * Go on with the unfinished demo, or else begin one.
   *
   * Returns the path of its report, or null if the person cancelled a step or closed the session.
   */
  async play(stage: IStage): Promise<string | null> {
    let isResumable = false;
    try {
      const sessionId = await this._findOrCreateSession();
      await stage.showSession(sessionId);
      const isComplete = await this._playSteps(sessionId, stage);
      return isComplete ? (await this._client.report(sessionId, script.report)).path : null;
    } catch (error) {
      // A reload, too, ends the request that is under way with this error.
      isResumable = isApiError(error, 'unreachable');
      if (isApiError(error, 'session_closed') || isApiError(error, 'not_found')) {
        return null;
      }
      throw error;
    } finally {
      if (!isResumable) {
        this._storage.removeItem(STORAGE_KEY);
      }
    }
  }

  /** A new session takes the demo's name, with a number added if that name is taken. */
  private async _findOrCreateSession(): Promise<string> {
    const position = this._position;
    if (position) {
      return (await this._client.session(position.sessionName)).session_id;
    }
    for (let attempt = 1; ; attempt++) {
      const sessionName = attempt === 1 ? script.session : `${script.session}-${attempt}`;
      // The server goes on creating it if the page is reloaded before the reply.
      this._save({ sessionName, step: 0 });
      try {
        return (await this._client.createSession(sessionName)).session_id;
      } catch (error) {
        if (!isApiError(error, 'name_taken')) {
          throw error;
        }
      }
    }
  }

  /** False if the person cancelled a step. */
  private async _playSteps(sessionId: string, stage: IStage): Promise<boolean> {
    const { sessionName = '', step: firstStep = 0 } = this._position ?? {};
    for (const [index, step] of [...script.steps.entries()].slice(firstStep)) {
      if (step.edit) {
        const edited = await this._edit(sessionId, step.edit, index === firstStep);
        this._save({ sessionName, step: index + 1 });
        if (edited?.run_id) {
          await stage.showChanges(sessionId, edited.run_id);
          await pause(REVIEW_MS);
          await stage.showSession(sessionId);
        }
        continue;
      }
      const description = `${script.label}: ${step.description}`;
      // With its key, a step that was sent before a reload does not run twice.
      let run = await this._client.startRun(sessionId, step.code, description, `demo-${index}`);
      while (!run.terminal) {
        run = await this._client.run(run.run_id, WAIT_SECS);
      }
      if (run.status === 'cancelled') {
        return false;
      }
      if (run.status !== 'completed' && !step.fails) {
        throw new Error(
          this._trans.__(
            'The step "%1" failed. The demo needs %2: install jupyter-exec-agent with its "demo" extra.',
            step.description,
            script.requires.join(', ')
          )
        );
      }
      this._save({ sessionName, step: index + 1 });
      await pause(PAUSE_MS);
    }
    return true;
  }

  /** Null if it was done before a reload, so that the old text is no longer there. */
  private async _edit(
    sessionId: string,
    edit: Parameters<IClient['editFile']>[1],
    mayBeDone: boolean
  ): Promise<IEditedFile | null> {
    try {
      return await this._client.editFile(sessionId, edit);
    } catch (error) {
      if (mayBeDone && isApiError(error, 'invalid_argument')) {
        return null;
      }
      throw error;
    }
  }

  private get _position(): IPosition | null {
    return JSON.parse(this._storage.getItem(STORAGE_KEY) ?? 'null') as IPosition | null;
  }

  private _save(position: IPosition): void {
    this._storage.setItem(STORAGE_KEY, JSON.stringify(position));
  }
}

function pause(ms: number): Promise<void> {
  return new Promise(resolve => setTimeout(resolve, ms));
}
