/** The small buttons on the cells that an agent has changed or run. */

import type { ICellMark } from '@jupyter-exec-agent/wire';
import type { Notebook, NotebookPanel } from '@jupyterlab/notebook';
import type { TranslationBundle } from '@jupyterlab/translation';
import { OUTPUTS_MARK } from './merge';
import type { OpenNotebook } from './open';

const CLASS = 'jp-ExecAgent-cellMarks';

export interface IMarkActions {
  review(mark: ICellMark): void;
  showRun(sessionId: string, runId: string): void;
}

export function markLabel({ action }: ICellMark, trans: TranslationBundle): string {
  return {
    replace: trans.__('Changed by an agent'),
    insert: trans.__('Added by an agent'),
    move: trans.__('Moved by an agent'),
    delete: trans.__('An agent deleted a cell here')
  }[action];
}

/** Keep the marks of one view current. */
export function showMarks(
  panel: NotebookPanel,
  notebook: OpenNotebook,
  actions: IMarkActions,
  trans: TranslationBundle
): void {
  // A cell without an id is found by its saved source, and must keep its mark while it is typed in.
  const cellIds = new Map<number, string>();
  const drawn = new WeakMap<HTMLElement, string>();

  const draw = () => {
    const marksByCell = new Map<string | undefined, ICellMark[]>();
    for (const mark of notebook.marks) {
      const id = findCell(panel.content, mark) ?? cellIds.get(mark.mark_id);
      cellIds.set(mark.mark_id, id ?? '');
      marksByCell.set(id, [...(marksByCell.get(id) ?? []), mark]);
    }
    for (const { model, node } of panel.content.widgets) {
      const marks = marksByCell.get(model.id) ?? [];
      const run = model.getMetadata(OUTPUTS_MARK) as Record<string, unknown> | undefined;
      const [sessionId, runId] = [run?.['exec_agent.session_id'], run?.['exec_agent.run_id']];
      const key = JSON.stringify([marks, runId]);
      if ((drawn.get(node) ?? '[[],null]') === key) {
        continue;
      }
      drawn.set(node, key);
      const buttons = marks.map(mark => button(markLabel(mark, trans), () => actions.review(mark)));
      if (typeof sessionId === 'string' && typeof runId === 'string') {
        buttons.push(button(trans.__('Run by an agent'), () => actions.showRun(sessionId, runId)));
      }
      setButtons(node, buttons);
    }
  };

  let isScheduled = false;
  const drawSoon = () => {
    if (!isScheduled) {
      isScheduled = true;
      requestAnimationFrame(() => {
        isScheduled = false;
        if (!panel.isDisposed) {
          draw();
        }
      });
    }
  };
  notebook.marksChanged.connect(drawSoon, panel);
  panel.context.model.contentChanged.connect(drawSoon, panel);
  drawSoon();
}

function findCell({ widgets }: Notebook, mark: ICellMark): string | undefined {
  const models = widgets.map(cell => cell.model);
  const distance = (id: string) => Math.abs(models.findIndex(m => m.id === id) + 1 - mark.number);
  const byId = models.find(model => model.id === mark.cell_id);
  const same = byId ? [byId] : models.filter(it => it.sharedModel.getSource() === mark.source);
  return same.map(model => model.id).sort((a, b) => distance(a) - distance(b))[0];
}

function button(label: string, onClick: () => void): HTMLElement {
  const node = Object.assign(document.createElement('button'), { textContent: label });
  node.addEventListener('click', onClick);
  // Else the notebook would take Enter for its own, and begin to edit the cell.
  node.dataset.lmSuppressShortcuts = 'true';
  return node;
}

function setButtons(cell: HTMLElement, buttons: HTMLElement[]): void {
  cell.querySelector(`:scope > .${CLASS}`)?.remove();
  if (buttons.length) {
    const group = Object.assign(document.createElement('div'), { className: CLASS });
    group.append(...buttons);
    cell.append(group);
  }
}
