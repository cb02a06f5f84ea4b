/** Brings Lab's model to the result of a merge, and touches only the cells that differ. */

import type { IAttachments, ICell, IOutput } from '@jupyterlab/nbformat';
import type { INotebookModel } from '@jupyterlab/notebook';
import { sourceOf } from './align';
import { changedRanges, differ, type IMergedCell } from './merge';

/** Returns the id of each of these cells. */
export function applyMerge(model: INotebookModel, merged: IMergedCell[]): string[] {
  const { sharedModel } = model;
  // The person's Undo is for their own work.
  const change = (step: () => void) => sharedModel.transact(step, false);
  const staying = new Set(merged.filter(entry => !entry.isRemade).map(entry => entry.id));
  const takenIds = new Set(merged.map(entry => entry.id));
  for (let index = sharedModel.cells.length - 1; index >= 0; index--) {
    if (!staying.has(sharedModel.getCell(index).id)) {
      change(() => sharedModel.deleteCell(index));
    }
  }

  return merged.map(({ cell, id, isRemade }, index) => {
    if (id && !isRemade) {
      update(model, index, cell, change);
      return id;
    }
    const ownId = typeof cell.id === 'string' && !takenIds.has(cell.id) ? cell.id : undefined;
    const metadata = JSON.parse(JSON.stringify(cell.metadata)) as ICell['metadata'];
    change(() => sharedModel.insertCell(index, { ...cell, metadata, id: id ?? ownId }));
    return sharedModel.getCell(index).id;
  });
}

function update(
  model: INotebookModel,
  index: number,
  cell: ICell,
  change: (step: () => void) => void
): void {
  const shared = model.sharedModel.getCell(index);
  const shown = shared.toJSON();
  const source = sourceOf(cell);
  for (const [start, end, text] of changedRanges(shared.getSource(), source)) {
    change(() => shared.updateSource(start, end, text));
  }
  // Trust goes before the outputs come.
  if (differ(shown.metadata, cell.metadata, 'trusted') || differ(shown, cell, 'outputs')) {
    if ('setOutputs' in shared) {
      change(() => shared.setOutputs([]));
      model.cells.get(index).trusted = cell.metadata.trusted === true;
      change(() => shared.setOutputs((cell.outputs ?? []) as IOutput[]));
    }
  }
  if ('setOutputs' in shared && differ(shown, cell, 'execution_count')) {
    change(() => (shared.execution_count = (cell.execution_count ?? null) as number | null));
  }
  if ('setAttachments' in shared && differ(shown, cell, 'attachments')) {
    change(() => shared.setAttachments(cell.attachments as IAttachments | undefined));
  }
  for (const key of Object.keys({ ...shown.metadata, ...cell.metadata })) {
    const value = cell.metadata[key];
    if (differ(shown.metadata, cell.metadata, key)) {
      change(() =>
        value === undefined ? shared.deleteMetadata(key) : shared.setMetadata(key, value)
      );
    }
  }
}
