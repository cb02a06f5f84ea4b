import type { ICell, INotebookContent, IOutput } from '@jupyterlab/nbformat';
import type { INotebookModel, NotebookPanel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { JSONExt } from '@lumino/coreutils';
import { LiveModel } from '../models/live';
import type { IChange, IChangeFeed } from '../tokens';
import { watchWhileVisible } from '../visibility';
import { wrapOutputs } from './untrusted';

/** Keeps a session's open notebook read-only, and updates it when the server rewrites it. */
export class RecordedNotebook extends LiveModel {
  constructor(
    feed: IChangeFeed,
    private readonly _contents: Contents.IManager,
    private readonly _panel: NotebookPanel,
    private readonly _sessionId: string
  ) {
    super(feed);
    const { model } = _panel.context;
    this._makeReadOnly();
    // Lab counts collapsing a cell as an edit, which would cause an autosave or a save prompt.
    model.stateChanged.connect(() => queueMicrotask(() => this._makeReadOnly()), _panel);
    watchWhileVisible(this, _panel);
  }

  protected isAffectedBy(change: IChange): boolean {
    return change.session_id === this._sessionId;
  }

  protected async load(): Promise<void> {
    const { context } = this._panel;
    const { last_modified } = await this._contents.get(context.path, { content: false });
    if (last_modified === (this._lastModified ?? context.contentsModel?.last_modified)) {
      return;
    }
    const file = await this._contents.get(context.path, { type: 'notebook', content: true });
    if (context.isDisposed) {
      return;
    }
    const start = performance.now();
    updateCells(context.model.sharedModel, wrapOutputs(file.content as INotebookContent).cells);
    this._lastModified = file.last_modified;
    this._makeReadOnly();
    // A long notebook is slow to compare. Pause for as long as it took, so that Lab stays usable.
    await new Promise(resolve => setTimeout(resolve, performance.now() - start));
  }

  private _makeReadOnly(): void {
    const { content, context, isDisposed } = this._panel;
    if (isDisposed) {
      return;
    }
    context.model.readOnly = true;
    context.model.dirty = false;
    if ('viewOnly' in content) {
      // From JupyterLab 4.7 on, this also turns off the commands that edit or run.
      Object.assign(content, { viewOnly: true });
    } else {
      content.widgets.forEach(cell => (cell.readOnly = true));
    }
  }

  private _lastModified?: string;
}

/** Change only the cells that differ. Reverting would replace all, and lose the reader's place. */
function updateCells(notebook: INotebookModel['sharedModel'], cells: ICell[]): void {
  const remove = (shouldRemove: (id: string) => boolean) => {
    for (let index = notebook.cells.length - 1; index >= 0; index--) {
      if (shouldRemove(notebook.getCell(index).id)) {
        notebook.deleteCell(index);
      }
    }
  };
  const wantedIds = new Set(cells.map(cell => cell.id));
  remove(id => !wantedIds.has(id));

  cells.forEach((cell, index) => {
    const shown = notebook.cells[index];
    if (!shown || shown.id !== cell.id) {
      // Cells are in the order in which runs ended, so those of a running job can move.
      remove(id => id === cell.id);
      notebook.insertCell(index, cell);
      return;
    }
    const source = [cell.source].flat().join('');
    if (shown.getSource() !== source) {
      shown.setSource(source);
    }
    if ('getOutputs' in shown) {
      const outputs = cell.outputs as IOutput[];
      if (!JSONExt.deepEqual(shown.getOutputs(), outputs)) {
        shown.setOutputs(outputs);
      }
      shown.execution_count = cell.execution_count as number | null;
    }
  });
}
