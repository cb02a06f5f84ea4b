import type { FileKind } from '@jupyter-exec-agent/wire';
import { PathExt } from '@jupyterlab/coreutils';
import {
  ABCWidgetFactory,
  type DocumentRegistry,
  DocumentWidget,
  TextModelFactory
} from '@jupyterlab/docregistry';
import type { Contents } from '@jupyterlab/services';
import { CommandToolbarButton, fileIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { type IServices, useServices } from '../components/context';
import { DrawingContext, DrawnFile } from '../components/drawn';
import { useRequest } from '../components/hooks';
import { LiveWidget } from '../components/livewidget';
import { CommandIDs } from '../constants';
import { describeFileError } from '../errors';
import type { IDrawing } from '../tokens';
import { NotebookPreview } from './notebook';
import { TablePreview } from './table';

/** Saved layouts refer to this name. */
export const VIEWER_NAME = 'Agent File';

/** Lab's own viewers would load these whole, let them make requests, or not show them at all. */
export const VIEWER_KINDS: readonly FileKind[] = [
  'page',
  'plotly',
  'vega',
  'table',
  'markdown',
  'notebook',
  'audio',
  'video'
];

/** A document model without content, so that Lab does not read the file. The viewer does. */
export class EmptyModelFactory extends TextModelFactory {
  override get name(): string {
    return 'exec-agent-empty';
  }

  override get fileFormat(): Contents.FileFormat {
    return null;
  }
}

/** The content of a document that shows a chart, a page, a table, a sound or a video. */
export class FileViewer extends LiveWidget {
  constructor(
    private readonly _path: string,
    services: IServices,
    private readonly _drawing: IDrawing
  ) {
    super(services);
    this.addClass('jp-ExecAgent-viewer');
  }

  /** Read the file again. */
  reload(): void {
    this._loadCount++;
    this.update();
  }

  protected renderContent(): React.ReactNode {
    return (
      <DrawingContext.Provider value={this._drawing}>
        {this.isAttached && <FileView key={this._loadCount} path={this._path} />}
      </DrawingContext.Provider>
    );
  }

  private _loadCount = 0;
}

function FileView({ path }: { path: string }): React.ReactNode {
  const { agent, trans } = useServices();
  const { value: file, error } = useRequest(
    React.useCallback(() => agent.client.preview(path), [agent, path])
  );
  if (error) {
    return <p className="jp-ExecAgent-notice">{describeFileError(error, path, trans)}</p>;
  }
  if (!file) {
    return null;
  }
  const views: Partial<Record<FileKind, typeof NotebookPreview>> = {
    table: TablePreview,
    notebook: NotebookPreview
  };
  const View = views[file.kind] ?? DrawnFile;
  return <View path={path} />;
}

/** Makes the viewer a document, so that Lab restores it, and Jupyter Notebook gives it a tab. */
export class FileViewerFactory extends ABCWidgetFactory<DocumentWidget<FileViewer>> {
  constructor(
    private readonly _services: IServices,
    private readonly _drawing: IDrawing,
    modelName: string
  ) {
    super({ name: VIEWER_NAME, fileTypes: [], modelName, readOnly: true });
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget<FileViewer> {
    const { commands, trans } = this._services;
    const path = context.localPath;
    const content = new FileViewer(path, this._services, this._drawing);
    const widget = new DocumentWidget({ content, context });
    widget.title.icon = fileIcon;
    widget.toolbar.addClass('jp-ExecAgent-toolbar');
    const add = (id: string, label: string) =>
      widget.toolbar.addItem(id, new CommandToolbarButton({ commands, id, args: { path }, label }));
    add(CommandIDs.downloadAttachment, trans.__('Download'));
    add(CommandIDs.copyAttachmentPath, trans.__('Copy path'));
    if (PathExt.extname(path) === '.html') {
      add(CommandIDs.openAttachmentToPrint, trans.__('Open to print'));
    }
    return widget;
  }
}
