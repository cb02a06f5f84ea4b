/** Keeps one open notebook in step with what agents do to its file. */

import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { ICell, INotebookContent } from '@jupyterlab/nbformat';
import type { INotebookModel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { PromiseDelegate } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import { haveSameSource, sourceOf } from './align';
import { applyMerge } from './apply';
import { differ, type IKnownCell, merge } from './merge';

/** If the server dies in the middle of an edit, saving must not stay blocked. */
const MAX_HOLD_MS = 30_000;

export interface IMergeOutcome {
  conflictCount: number;
  /** Another program has changed the file, so it is Lab's to ask the person about. */
  isOutOfDate: boolean;
}

export interface ISyncOptions {
  context: DocumentRegistry.IContext<INotebookModel>;
  contents: Contents.IManager;
  /** Whether only agents' edits and Lab's saves lie between two hashes of the file. */
  canMerge: (old: string, hash: string) => Promise<boolean>;
  onSaved: (old: string, hash: string) => void;
  /** Notes the person's place in each view, and returns what restores it. */
  rememberPlace: () => () => void;
}

/**
 * Create it before the file has loaded.
 *
 * With jupyter-collaboration the server changes the shared document, so this only holds saves.
 */
export class NotebookSync {
  constructor(private readonly _options: ISyncOptions) {
    const { context } = _options;
    const { model } = context;
    const save = context.save.bind(context);
    this._save = async () => {
      const old = context.contentsModel?.hash;
      await save();
      const hash = context.contentsModel?.hash;
      if (this._beingSaved && old && hash) {
        _options.onSaved(old, hash);
      }
      this._base = this._beingSaved ?? this._base;
    };
    context.save = () => this._saveForPerson();

    // Reverting is the one public way to tell a context of a newer file, so a merge takes it over.
    const fromJSON = model.fromJSON.bind(model);
    model.fromJSON = content => {
      const { cells } = content as INotebookContent;
      if (this._isMerging) {
        this._merge(cells);
        return;
      }
      fromJSON(content);
      this._beingSaved = undefined; // a save can end in Lab's question, and a revert
      this._base = this._shown().flatMap(({ id }, i) => (cells[i] ? { id, cell: cells[i] } : []));
    };
    context.saveState.connect((_, state) => {
      if (state === 'started' && !model.collaborative) {
        this._beingSaved = this._shown();
      }
    });
    this._base = context.isReady ? this._shown() : [];
  }

  /** Emitted with the number of cells that the person and the file had both changed. */
  readonly conflicted = new Signal<this, number>(this);

  /** Lab also counts its own changes, such as to the kernel's name, and those can wait. */
  get hasUnsavedCells(): boolean {
    const shown = this._shown();
    const isUnsaved = ({ id, cell }: IKnownCell, index: number) => {
      const saved = this._base[index];
      const hasRun = !!cell.execution_count && differ(saved?.cell ?? {}, cell, 'execution_count');
      return saved?.id !== id || !haveSameSource(saved.cell, cell) || hasRun;
    };
    return (
      !this._isCollaborative &&
      !this._hasOnlyLabsBlankCell(shown) &&
      (shown.length !== this._base.length || shown.some(isUnsaved))
    );
  }

  /** Save the person's work, and hold further saves. Returns the sources that were unsaved. */
  prepare(): Promise<string[]> {
    this._beginHold();
    return this._inTurn(async () => {
      const { isOutOfDate } = await this._mergeIfChanged();
      if (!this.hasUnsavedCells) {
        return [];
      }
      const saved = new Map(this._base.map(({ id, cell }) => [id, sourceOf(cell)]));
      const typed = this._shown().filter(({ id, cell }) => saved.get(id) !== sourceOf(cell));
      if (!isOutOfDate) {
        await this._save();
      }
      return typed.map(({ cell }) => sourceOf(cell));
    });
  }

  /** Show what the server has written, and end the hold. */
  finish(): Promise<IMergeOutcome> {
    const hold = this._hold;
    return this._inTurn(() => this._mergeIfChanged()).finally(() => this._endHold(hold));
  }

  /** For a tab that may have missed edits. */
  catchUp(): Promise<IMergeOutcome> {
    this._endHold(this._hold);
    return this._inTurn(() => this._mergeIfChanged());
  }

  private get _isCollaborative(): boolean {
    return this._options.context.model.collaborative ?? false;
  }

  private async _saveForPerson(): Promise<void> {
    while (this._hold) {
      await this._hold.promise;
    }
    await this._inTurn(async () => {
      await this._mergeIfChanged().catch(console.warn);
      await this._save();
    });
  }

  private _inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this._queue.then(work);
    this._queue = result.catch(() => undefined);
    return result;
  }

  private _beginHold(): void {
    const [earlier, hold] = [this._hold, new PromiseDelegate<void>()];
    this._hold = hold;
    earlier?.resolve();
    if (this._isCollaborative) {
      this._restorePlace ??= this._options.rememberPlace();
    }
    setTimeout(() => this._endHold(hold), MAX_HOLD_MS);
  }

  private _endHold(hold: PromiseDelegate<void> | null): void {
    if (hold && hold === this._hold) {
      this._hold = null;
      hold.resolve();
      this._restorePlace?.();
      this._restorePlace = undefined;
    }
  }

  private async _mergeIfChanged(): Promise<IMergeOutcome> {
    const { canMerge, contents, context } = this._options;
    const old = this._isCollaborative ? undefined : context.contentsModel?.hash;
    const hash = old && (await contents.get(context.path, { content: false, hash: true })).hash;
    if (!old || !hash || hash === old || context.isDisposed) {
      return { conflictCount: 0, isOutOfDate: false };
    }
    if (!(await canMerge(old, hash))) {
      return { conflictCount: 0, isOutOfDate: true };
    }
    this._isMerging = true;
    this._lastMerge = { conflictCount: 0, wasDirty: context.model.dirty };
    try {
      await context.revert();
    } finally {
      this._isMerging = false;
    }
    context.model.dirty = this._lastMerge.wasDirty || this.hasUnsavedCells;
    return { conflictCount: this._lastMerge.conflictCount, isOutOfDate: false };
  }

  private _merge(file: ICell[]): void {
    const { model } = this._options.context;
    const [wasDirty, shown] = [model.dirty, this._shown()];
    const restorePlace = this._options.rememberPlace();
    const own = this._hasOnlyLabsBlankCell(shown) && file.length ? [] : shown;
    const { cells, baseIds, conflictCount } = merge(this._base, own, file);
    const ids = applyMerge(model, cells);
    const idsInFile = new Map(cells.map(({ fileIndex }, index) => [fileIndex, ids[index]]));
    this._base = file.map((cell, i) => ({ id: idsInFile.get(i) ?? baseIds[i] ?? '', cell }));
    this._lastMerge = { conflictCount, wasDirty };
    restorePlace();
    if (conflictCount) {
      this.conflicted.emit(conflictCount);
    }
  }

  private _shown(): IKnownCell[] {
    const { cells } = this._options.context.model.sharedModel;
    return cells.map(cell => ({
      id: cell.id,
      cell: cell.toJSON(),
      isRunning: 'executionState' in cell && cell.executionState === 'running'
    }));
  }

  /** Lab gives one to a notebook that has no cells. */
  private _hasOnlyLabsBlankCell(shown: IKnownCell[]): boolean {
    return !this._base.length && shown.length <= 1 && shown.every(({ cell }) => !sourceOf(cell));
  }

  private readonly _save: () => Promise<void>;
  /** The file as it was last loaded, saved or merged. */
  private _base: IKnownCell[];
  private _beingSaved?: IKnownCell[];
  private _queue: Promise<unknown> = Promise.resolve();
  private _hold: PromiseDelegate<void> | null = null;
  private _restorePlace?: () => void;
  private _isMerging = false;
  private _lastMerge = { conflictCount: 0, wasDirty: false };
}
