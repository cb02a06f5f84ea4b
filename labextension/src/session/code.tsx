import { type IEditorLanguageRegistry, jupyterHighlightStyle } from '@jupyterlab/codemirror';
import * as React from 'react';
import { StyleModule } from 'style-mod';

/** Provided by `SessionWidget`. */
export const LanguagesContext = React.createContext<IEditorLanguageRegistry | null>(null);

/** Longer code is shown without colours, because parsing it would stall the page. */
const MAX_HIGHLIGHTED_LENGTH = 50_000;

/** Code in the editor's colours, without the cost of an editor. */
export function Code({ code, language }: { code: string; language: string }): React.ReactElement {
  const languages = React.useContext(LanguagesContext);
  const host = React.useRef<HTMLPreElement>(null);

  React.useLayoutEffect(() => {
    const plain = document.createElement('code');
    plain.textContent = code;
    host.current?.replaceChildren(plain);
    if (languages && code.length <= MAX_HIGHLIGHTED_LENGTH) {
      // An editor would add these styles, but the page may have none.
      StyleModule.mount(document, jupyterHighlightStyle.module ?? []);
      const coloured = document.createElement('code');
      languages
        .highlight(code, languages.findBest(language), coloured)
        .then(() => plain.replaceWith(coloured), console.warn);
    }
  }, [code, language, languages]);

  return <pre className="jp-ExecAgent-code" ref={host} />;
}
