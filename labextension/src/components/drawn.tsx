/** Outputs and files, drawn by `IDrawing`. */

import type { IFilePreview } from '@jupyter-exec-agent/wire';
import { PathExt } from '@jupyterlab/coreutils';
import type { IRenderMime } from '@jupyterlab/rendermime';
import { Widget } from '@lumino/widgets';
import * as React from 'react';
import { MAX_VIEWED_BYTES, readAsOutput } from '../drawing/files';
import { describeFileError } from '../errors';
import type { IDrawing } from '../tokens';
import { useServices } from './context';
import { useRequest } from './hooks';

/** Provided by each widget that shows outputs. */
export const DrawingContext = React.createContext<IDrawing | null>(null);

/** One output. `folder` is the one in the workspace from which its relative URLs start. */
export function Drawn(props: {
  model: IRenderMime.IMimeModel;
  folder?: string;
  outputType?: string;
}): React.ReactElement {
  const { model, folder, outputType } = props;
  const drawing = React.useContext(DrawingContext);
  const host = React.useRef<HTMLDivElement>(null);
  const renderer = React.useRef<IRenderMime.IRenderer>();
  const [failure, setFailure] = React.useState('');

  // It is a layout effect because Lumino can only detach a node that is still in the page.
  React.useLayoutEffect(() => {
    if (!drawing || !host.current?.isConnected) {
      return;
    }
    const widget = drawing.createRenderer(folder);
    renderer.current = widget;
    widget.addClass('jp-OutputArea-output');
    Widget.attach(widget, host.current);
    return () => {
      renderer.current = undefined;
      // Lab may have taken the whole view out of the page, without React's knowledge.
      if (!widget.node.isConnected) {
        document.body.append(widget.node);
      }
      widget.dispose();
    };
  }, [drawing, folder]);

  React.useLayoutEffect(() => {
    setFailure('');
    renderer.current?.renderModel(model).catch((error: unknown) => {
      setFailure((error as Error).message);
    });
  }, [model, drawing, folder]);

  return (
    <>
      <div className="jp-ExecAgent-output" data-type={outputType} ref={host} />
      {failure && <p className="jp-ExecAgent-notice jp-mod-error">{failure}</p>}
    </>
  );
}

/** A chart, a page, an image, a sound or a video from the workspace. */
export function DrawnFile({ path }: { path: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const { value, error } = useRequest(
    React.useCallback(async () => {
      const file = await agent.client.preview(path);
      const isMedia = ['image', 'audio', 'video'].includes(file.kind);
      if (!isMedia && file.size_bytes > MAX_VIEWED_BYTES) {
        throw new Error(trans.__('This file is too large to view. Download it instead.'));
      }
      return { file, model: await readAsOutput(agent.client, file) };
    }, [agent, trans, path])
  );
  if (error) {
    return <p className="jp-ExecAgent-notice">{describeFileError(error, path, trans)}</p>;
  }
  if (!value) {
    return <div className="jp-ExecAgent-pending" />;
  }
  return value.model ? (
    <Drawn model={value.model} folder={PathExt.dirname(path)} />
  ) : (
    <Media file={value.file} />
  );
}

function Media({ file: { kind, path } }: { file: IFilePreview }): React.ReactElement {
  const { agent, trans } = useServices();
  const name = PathExt.basename(path);
  const props = { className: 'jp-ExecAgent-media', src: agent.client.fileUrl(path) };
  if (kind === 'image') {
    return <img {...props} alt={name} />;
  }
  if (kind === 'audio' || kind === 'video') {
    return React.createElement(kind, { ...props, controls: true, 'aria-label': name });
  }
  return <p className="jp-ExecAgent-notice">{trans.__('%1 cannot be drawn.', name)}</p>;
}
