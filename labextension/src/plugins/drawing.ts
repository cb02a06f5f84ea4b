import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ITranslator } from '@jupyterlab/translation';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { Drawing } from '../drawing/renderers';
import { IDrawing, IExecAgent } from '../tokens';

/** Provides `IDrawing`, which every view of an output uses. */
export const drawingPlugin: JupyterFrontEndPlugin<IDrawing> = {
  id: 'jupyter-exec-agent:drawing',
  description: 'Draws the outputs of agents, so that they reach neither Jupyter nor the network.',
  provides: IDrawing,
  requires: [IExecAgent, IRenderMimeRegistry, ITranslator],
  activate: (
    { commands },
    { client }: IExecAgent,
    rendermime: IRenderMimeRegistry,
    translator: ITranslator
  ) =>
    new Drawing(rendermime, client, translator.load(TRANSLATION_DOMAIN), path => {
      void commands.execute(CommandIDs.openAttachment, { path });
    })
};
