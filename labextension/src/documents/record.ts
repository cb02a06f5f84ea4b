import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { LiveModel } from '../models/live';
import type { IChange, IChangeFeed } from '../tokens';
import { watchWhileVisible } from '../visibility';

/** Keeps a session's open notebook read-only, and reloads it when the server rewrites it. */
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
    // Reverting shows a dialog if it fails, so first check that the file exists and has changed.
    const { last_modified } = await this._contents.get(context.path, { content: false });
    if (context.isDisposed || last_modified === context.contentsModel?.last_modified) {
      return;
    }
    const start = performance.now();
    const scroller = this._panel.content.outerNode;
    const { scrollTop } = scroller;
    await context.revert();
    this._makeReadOnly();
    scroller.scrollTop = scrollTop;
    // A long notebook is slow to reload. Pause for as long as it took, so that Lab stays usable.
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
}
