import type { IOutput } from '@jupyterlab/nbformat';
import { type IRenderMime, OutputModel } from '@jupyterlab/rendermime';
import { JSONExt } from '@lumino/coreutils';
import { Widget } from '@lumino/widgets';
import * as React from 'react';
import { useServices } from '../components/context';
import { CommandIDs } from '../constants';
import { useRenderers } from './renderers';

/** One output of a run. It is never trusted, so only Lab's safe renderers are used. */
export const Output = React.memo(
  function Output({ output }: { output: IOutput }) {
    const { rendermime } = useRenderers();
    const host = React.useRef<HTMLDivElement>(null);
    const renderer = React.useRef<IRenderMime.IRenderer>();
    const [failure, setFailure] = React.useState('');
    const model = React.useMemo(() => new OutputModel({ value: output, trusted: false }), [output]);
    const mimeType = rendermime.preferredMimeType(model.data, 'ensure');

    // The renderer outlives the model, so that a growing stream does not flicker.
    // It is a layout effect because Lumino can only detach a node that is still in the page.
    React.useLayoutEffect(() => {
      if (!mimeType || !host.current?.isConnected) {
        return;
      }
      const widget = rendermime.createRenderer(mimeType);
      renderer.current = widget;
      widget.addClass('jp-OutputArea-output');
      Widget.attach(widget, host.current);
      return () => {
        renderer.current = undefined;
        widget.dispose();
      };
    }, [rendermime, mimeType]);

    React.useLayoutEffect(() => {
      setFailure('');
      renderer.current?.renderModel(model).catch((error: unknown) => setFailure(String(error)));
    }, [model]);

    return (
      <>
        <div className="jp-ExecAgent-output" data-type={output.output_type} ref={host} />
        {failure && <p className="jp-ExecAgent-notice jp-mod-error">{failure}</p>}
      </>
    );
  },
  (a, b) => JSONExt.deepEqual(a.output, b.output)
);

/**
 * HTML that an agent's code wrote. Lab sanitizes it, even if the server already has. A link to a
 * file in the workspace opens in Lab.
 */
export function Html({ html }: { html: string }): React.ReactElement {
  const { agent, commands } = useServices();
  const openInLab = (event: React.MouseEvent) => {
    const link = (event.target as Element).closest('a');
    const path = link && agent.client.filePath(link.href);
    if (path) {
      event.preventDefault();
      void commands.execute(CommandIDs.openAttachment, { path });
    }
  };
  return (
    <div onClick={openInLab}>
      <Output output={{ output_type: 'display_data', data: { 'text/html': html }, metadata: {} }} />
    </div>
  );
}
