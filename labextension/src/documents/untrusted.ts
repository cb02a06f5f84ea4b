/**
 * Keeps an agent's outputs from Lab, which would let them make requests, or run their scripts.
 *
 * Replacing its renderers is not enough: the table of contents, for one, parses outputs by itself.
 * So in the document's model each output is wrapped in a format that only our renderer knows.
 */

import type { IDisplayData, IMimeBundle, INotebookContent, IOutput } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { OutputAreaModel } from '@jupyterlab/outputarea';
import { OutputModel } from '@jupyterlab/rendermime';
import { WRAPPED_OUTPUT } from '../drawing/renderers';
import type { IDrawing } from '../tokens';

/** An output that is marked as an agent's. It is saved as it came, and never trusted. */
class MarkedOutputModel extends OutputModel {
  override get data(): IMimeBundle {
    return wrap(this.toJSON() as IDisplayData).data;
  }
}

/** It holds however an output reaches a cell: by a file, a merge, a paste or a collaborator. */
export function guardMarkedOutputs(): void {
  const factory = OutputAreaModel.defaultContentFactory;
  const create = factory.createOutputModel.bind(factory);
  factory.createOutputModel = options =>
    options.value.data && isMarked(options.value as IDisplayData)
      ? new MarkedOutputModel({ ...options, trusted: false })
      : create(options);
}

/** Call it before the file has loaded. It changes only a notebook that records a session. */
export function wrapRecordedOutputs(panel: NotebookPanel, drawing: IDrawing): void {
  const { model } = panel.context;
  const [fromJSON, toJSON] = [model.fromJSON.bind(model), model.toJSON.bind(model)];
  model.fromJSON = notebook => fromJSON(wrapOutputs(notebook as INotebookContent));
  // So that what is saved is an ordinary notebook.
  model.toJSON = () => mapDisplays(toJSON() as INotebookContent, unwrap);
  panel.content.rendermime.addFactory(
    { safe: true, mimeTypes: [WRAPPED_OUTPUT], createRenderer: () => drawing.createRenderer() },
    0
  );
}

export function wrapOutputs(notebook: INotebookContent): INotebookContent {
  return isMarked(notebook) ? mapDisplays(notebook, wrap) : notebook;
}

/** Mark the outputs as a session's, in a notebook that is to get outputs of the person's own. */
export function markOutputs(notebook: INotebookContent): INotebookContent {
  return mapDisplays(notebook, display => ({
    ...display,
    metadata: { exec_agent: {}, ...display.metadata }
  }));
}

/** Every notebook that Lab opens comes here, also one that lacks what the format requires. */
function isMarked({ metadata }: { metadata?: Record<string, unknown> }): boolean {
  return metadata?.exec_agent !== undefined;
}

function wrap(display: IDisplayData): IDisplayData {
  const { data } = unwrap(display);
  // The text is for a cell that is copied to where our renderer is not.
  return { ...display, data: { [WRAPPED_OUTPUT]: data, 'text/plain': data['text/plain'] ?? '' } };
}

function unwrap(display: IDisplayData): IDisplayData {
  const data = display.data[WRAPPED_OUTPUT] as IMimeBundle | undefined;
  return data ? { ...display, data } : display;
}

function mapDisplays(
  notebook: INotebookContent,
  change: (display: IDisplayData) => IDisplayData
): INotebookContent {
  const changeOutput = (output: IOutput) => (output.data ? change(output as IDisplayData) : output);
  if (!Array.isArray(notebook.cells)) {
    return notebook;
  }
  const cells = notebook.cells.map(cell =>
    cell.outputs ? { ...cell, outputs: (cell.outputs as IOutput[]).map(changeOutput) } : cell
  );
  return { ...notebook, cells };
}
