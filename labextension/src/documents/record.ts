import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { LiveModel } from '../models/live';
import type { IChange, IChangeFeed } from '../tokens';
import { watchWhileVisible } from '../visibility';

/** Keeps an open notebook read-only, and in step with the record that the server writes. */
export class RecordedNotebook extends LiveModel {
  constructor(
    feed: IChangeFeed,
    private readonly _contents: Contents.IManager,
    private readonly _panel: NotebookPanel,
    private readonly _sessionId: string
  ) {
    super(feed);
    const { model } = _panel.context;
    this._lock();
    // Folding a cell counts as an edit. It must lead neither to an autosave nor to a prompt.
    model.stateChanged.connect(() => queueMicrotask(() => this._lock()), _panel);
    watchWhileVisible(this, _panel);
  }

  protected concerns(change: IChange): boolean {
    return change.session_id === this._sessionId;
  }

  protected async load(): Promise<void> {
    const { context } = this._panel;
    // Reverting shows a dialog if it fails, so first make sure that the file is there, and new.
    const { last_modified } = await this._contents.get(context.path, { content: false });
    if (context.isDisposed || last_modified === context.contentsModel?.last_modified) {
      return;
    }
    const start = performance.now();
    const scroller = this._panel.content.outerNode;
    const { scrollTop } = scroller;
    await context.revert();
    this._lock();
    scroller.scrollTop = scrollTop;
    // A long notebook is slow to reload. Rest as long again, so that Lab stays usable.
    await new Promise(resolve => setTimeout(resolve, performance.now() - start));
  }

  private _lock(): void {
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
