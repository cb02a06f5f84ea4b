/** A person's notebook in this tab: its views, its marks, and its answers to the server. */

import type { ICellMark } from '@jupyter-exec-agent/wire';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { INotebookContent } from '@jupyterlab/nbformat';
import type { INotebookModel, NotebookPanel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import type { IClient } from '../tokens';
import type { IAnswer, IOpenNotebook, Question, TabChannel } from './channel';
import { rememberPlace } from './place';
import { NotebookSync } from './sync';

/** Create it before the file has loaded. */
export class OpenNotebook implements IOpenNotebook {
  constructor(
    private readonly _context: DocumentRegistry.IContext<INotebookModel>,
    private readonly _client: IClient,
    contents: Contents.IManager,
    channel: TabChannel
  ) {
    this.sync = new NotebookSync({
      context: _context,
      contents,
      canMerge: (old, hash) => _client.canMerge(this.path, old, hash),
      onSaved: (old, hash) => channel.reportSave(this.path, old, hash),
      rememberPlace: () => {
        const restorers = this._panels.map(panel => rememberPlace(panel.content));
        return () => restorers.forEach(restore => restore());
      }
    });
  }

  readonly sync: NotebookSync;
  readonly marksChanged = new Signal<this, void>(this);
  marks: ICellMark[] = [];

  get path(): string {
    return this._context.localPath;
  }

  addView(panel: NotebookPanel): void {
    const onUse = () => {
      this._usedAt = performance.now();
      this._panels = [panel, ...this._panels.filter(other => other !== panel)];
    };
    onUse();
    for (const name of ['keydown', 'pointerdown', 'focusin']) {
      panel.node.addEventListener(name, onUse, true);
    }
    panel.disposed.connect(() => (this._panels = this._panels.filter(other => other !== panel)));
  }

  async answer(question: Question): Promise<IAnswer> {
    if (question === 'look') {
      return this._look();
    }
    if (question === 'prepare') {
      const typed = await this.sync.prepare();
      const editing = this._panels.flatMap(({ content: { activeCell, mode } }) =>
        activeCell && mode === 'edit' ? activeCell.model.sharedModel.getSource() : []
      );
      return { typed_sources: [...typed, ...editing] };
    }
    const { conflictCount, isOutOfDate } = await this.sync.finish();
    this._refreshMarks();
    return { conflict_count: conflictCount, is_out_of_date: isOutOfDate };
  }

  catchUp(): void {
    this.sync.catchUp().catch(console.warn);
    this._refreshMarks();
  }

  async keep(marks: ICellMark[]): Promise<void> {
    const ids = marks.map(mark => mark.mark_id);
    await this._client.keepCellEdits(this.path, ids);
    await this._loadMarks();
  }

  async revert(mark: ICellMark): Promise<void> {
    await this._client.revertCellEdit(this.path, mark.mark_id);
    await this._loadMarks();
  }

  private _look(): IAnswer {
    const { model } = this._context;
    const notebook = this._panels[0]?.content;
    const has_unsaved_cells = this.sync.hasUnsavedCells;
    // A text notebook's outputs are only on the screen.
    const mayDiffer = has_unsaved_cells || model.dirty || !this.path.endsWith('.ipynb');
    return {
      content: mayDiffer && !model.collaborative ? (model.toJSON() as INotebookContent) : undefined,
      has_unsaved_cells,
      selected_index: notebook?.activeCell ? notebook.activeCellIndex : undefined,
      selected_source: notebook?.activeCell?.model.sharedModel.getSource(),
      idle_ms: performance.now() - this._usedAt
    };
  }

  private _refreshMarks(): void {
    this._loadMarks().catch(console.warn);
  }

  private async _loadMarks(): Promise<void> {
    const number = ++this._loadCount;
    const reply = await this._client.cellMarks(this.path);
    if (number === this._loadCount) {
      this.marks = reply.marks;
      this.marksChanged.emit();
    }
  }

  /** The one that was used last comes first. */
  private _panels: NotebookPanel[] = [];
  private _usedAt = 0;
  private _loadCount = 0;
}
