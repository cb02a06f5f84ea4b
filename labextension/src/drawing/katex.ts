/** KaTeX with its styles and fonts. It is loaded with the first formula. */

import 'katex/dist/katex.min.css';

export { render } from 'katex';
