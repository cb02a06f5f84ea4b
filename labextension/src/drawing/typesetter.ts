import type { IRenderMime } from '@jupyterlab/rendermime';
import { findFormulas } from './formulas';

/** A formula cannot grow over the page, in em. */
const MAX_SIZE = 50;

/**
 * Typesets untrusted maths with KaTeX, which loads nothing that a formula names.
 *
 * Lab's MathJax lets a formula set styles, and a style can name a URL.
 */
export const typesetter: IRenderMime.ILatexTypesetter = {
  async typeset(host: HTMLElement): Promise<void> {
    if (textsWithFormulas(host).length === 0) {
      return;
    }
    const { render } = await import('./katex');
    // The content may have changed while KaTeX loaded.
    for (const text of textsWithFormulas(host)) {
      for (const { start, end, latex, isBlock } of findFormulas(text.data).reverse()) {
        const formula = document.createElement('span');
        render(latex.replaceAll('{eqnarray', '{align'), formula, {
          displayMode: isBlock,
          throwOnError: false,
          strict: false,
          maxSize: MAX_SIZE
        });
        text.splitText(end);
        text.splitText(start).replaceWith(formula);
      }
    }
  }
};

function textsWithFormulas(host: HTMLElement): Text[] {
  const texts: Text[] = [];
  const walker = document.createTreeWalker(host, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const text = walker.currentNode as Text;
    const isSource = () => text.parentElement?.closest('pre, code, .katex, .katex-error');
    if (findFormulas(text.data).length > 0 && !isSource()) {
      texts.push(text);
    }
  }
  return texts;
}
