/** Keeps a person's cursor and scroll position while cells change around them. */

import type { Notebook } from '@jupyterlab/notebook';

/** Outputs are drawn some time after they arrive, and move what is below them. */
const FOLLOW_MS = 1500;
const PERSONS_EVENTS = ['wheel', 'pointerdown', 'touchstart', 'keydown'];

/** Note where the person is. The function that it returns puts them back there. */
export function rememberPlace(notebook: Notebook): () => void {
  const active = notebook.activeCell;
  const activeId = active?.model.id;
  const selections = active?.editor?.getSelections();
  const wasEditing = active?.editor?.hasFocus() ?? false;
  const hadFocus = notebook.node.contains(document.activeElement);
  const mode = notebook.mode;
  const anchors = visibleCells(notebook);
  const stop = new AbortController();
  let hasMoved = false;
  for (const name of PERSONS_EVENTS) {
    const onEvent = (event: Event) => (hasMoved ||= !isTyping(event));
    notebook.node.addEventListener(name, onEvent, { capture: true, signal: stop.signal });
  }

  const restoreCursor = async () => {
    const index = notebook.widgets.findIndex(cell => cell.model.id === activeId);
    const cell = notebook.widgets[index];
    if (!cell && wasEditing) {
      // It was deleted. The next keys must neither go into another cell nor act as commands.
      notebook.mode = 'command';
      await new Promise(requestAnimationFrame);
      notebook.node.querySelector<HTMLElement>(':focus')?.blur();
    }
    if (!cell || cell === active || hasMoved) {
      return;
    }
    // Lab makes a cell anew when it moves, or changes its type.
    notebook.activeCellIndex = index;
    await cell.ready;
    if (hadFocus) {
      notebook.mode = mode;
      (wasEditing ? cell.editor : cell.node)?.focus();
    }
    if (selections && cell.editor) {
      const { editor } = cell;
      const within = ({ line, column }: { line: number; column: number }) => {
        const lastLine = Math.min(line, editor.lineCount - 1);
        return { line: lastLine, column: Math.min(column, editor.getLine(lastLine)?.length ?? 0) };
      };
      editor.setSelections(
        selections.map(it => ({ start: within(it.start), end: within(it.end) }))
      );
    }
  };

  return () => {
    void restoreCursor();
    const until = performance.now() + FOLLOW_MS;
    const keepScroll = () => {
      if (notebook.isDisposed || hasMoved || performance.now() > until) {
        stop.abort();
        return;
      }
      const anchor = anchors.find(({ node }) => node.isConnected);
      if (anchor) {
        notebook.outerNode.scrollTop += offsetOf(anchor.node, notebook) - anchor.offset;
      }
      requestAnimationFrame(keepScroll);
    };
    keepScroll();
  };
}

/** Other keys may move to another cell, and scroll. */
function isTyping(event: Event): boolean {
  const isInEditor = event.target instanceof Element && event.target.closest('.cm-editor');
  return event instanceof KeyboardEvent && event.key.length === 1 && !!isInEditor;
}

function offsetOf(node: HTMLElement, notebook: Notebook): number {
  return node.getBoundingClientRect().top - notebook.outerNode.getBoundingClientRect().top;
}

/** One that is being edited comes first, as the person's eyes are on it. */
function visibleCells(notebook: Notebook): { node: HTMLElement; offset: number }[] {
  const { activeCell, mode, outerNode, widgets } = notebook;
  const edited = activeCell && mode === 'edit' ? [activeCell] : [];
  // Someone who is only watching the top should see a cell that is added there.
  return [...edited, ...(outerNode.scrollTop > 0 ? widgets : [])]
    .filter(cell => cell.node.isConnected && cell.node.offsetHeight > 0)
    .map(({ node }) => ({ node, offset: offsetOf(node, notebook) }))
    .filter(
      ({ node, offset }) => offset + node.offsetHeight > 0 && offset < outerNode.clientHeight
    );
}
