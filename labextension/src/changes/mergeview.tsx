import { syntaxHighlighting } from '@codemirror/language';
import { unifiedMergeView } from '@codemirror/merge';
import { EditorState } from '@codemirror/state';
import { EditorView, lineNumbers } from '@codemirror/view';
import { jupyterHighlightStyle } from '@jupyterlab/codemirror';
import * as React from 'react';
import { useServices } from '../components/context';
import { LanguagesContext } from '../session/code';

/** After this, the comparison becomes coarser, so that a large file cannot stall the page. */
const COMPARISON_MS = 300;

/** A file's new text, with the lines that were removed between its own. It cannot be edited. */
export function MergeView(props: {
  path: string;
  before: string;
  after: string;
}): React.ReactElement {
  const { path, before, after } = props;
  const { trans } = useServices();
  const languages = React.useContext(LanguagesContext);
  const host = React.useRef<HTMLDivElement>(null);

  React.useEffect(() => {
    let view: EditorView | undefined;
    let isWanted = true;
    const show = async () => {
      const spec = languages?.findByFileName(path);
      const language = spec && (await languages?.getLanguage(spec).catch(() => null))?.support;
      if (!isWanted || !host.current) {
        return;
      }
      view = new EditorView({
        parent: host.current,
        doc: after,
        extensions: [
          language ?? [],
          syntaxHighlighting(jupyterHighlightStyle),
          lineNumbers(),
          EditorView.lineWrapping,
          EditorState.readOnly.of(true),
          EditorState.phrases.of({ '$ unchanged lines': trans.__('%1 unchanged lines', '$') }),
          EditorView.contentAttributes.of({ 'aria-label': trans.__('Changes in %1', path) }),
          unifiedMergeView({
            original: before,
            mergeControls: false,
            collapseUnchanged: { margin: 3 },
            diffConfig: { timeout: COMPARISON_MS }
          })
        ]
      });
    };
    void show();
    return () => {
      isWanted = false;
      view?.destroy();
    };
  }, [path, before, after, languages, trans]);

  return <div ref={host} className="jp-ExecAgent-merge" />;
}
