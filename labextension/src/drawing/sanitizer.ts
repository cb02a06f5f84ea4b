/** Keeps HTML that is shown in Lab's own page from making requests. */

import type { IRenderMime } from '@jupyterlab/rendermime';
import { linkedPath } from '../paths';
import type { IClient } from '../tokens';

/** What a sanitizer would remove, though it is the point of the output. */
const NEEDS_FRAME = 'script, svg, canvas, audio, video, math, link, input, iframe[srcdoc]';

/** Of pandas, polars and R. Their style sheets only repeat what Lab's does. */
const PLAIN_WITH_STYLES = 'table.dataframe, .list-inline, .dl-inline';

const FETCHING_ATTRIBUTE = /^(src|srcset|poster|background|data|ping|data-commandlinker-.*)$/;

/** A backslash could spell the others. */
const FETCHING_STYLE = /url|image|src|\\/i;

/** Whether this HTML can be shown only in a sandboxed frame. */
export function needsFrame(html: string): boolean {
  const content = parse(html).content;
  const hasOwnStyles = content.querySelector('style') && !content.querySelector(PLAIN_WITH_STYLES);
  const hasRemoteImage = content.querySelector('img[src^="http:"], img[src^="https:"]');
  return Boolean(content.querySelector(NEEDS_FRAME) ?? hasRemoteImage ?? hasOwnStyles);
}

/**
 * Lab's sanitizer, after which only data URLs and the workspace's files can be loaded.
 *
 * An image's URL could otherwise carry data out of the sandbox, through the person's browser.
 */
export class OfflineSanitizer implements IRenderMime.ISanitizer {
  /** `_folder` is the one in the workspace from which relative URLs start. */
  constructor(
    private readonly _sanitizer: IRenderMime.ISanitizer,
    private readonly _client: IClient,
    private readonly _folder: string
  ) {}

  getAutolink(): boolean {
    return this._sanitizer.getAutolink?.() ?? true;
  }

  sanitize(dirty: string, options?: IRenderMime.ISanitizerOptions): string {
    const template = parse(this._sanitizer.sanitize(framesAsLinks(dirty), options));
    for (const element of template.content.querySelectorAll('*')) {
      for (const { name, value } of [...element.attributes]) {
        const isUrl = name === 'src' || name === 'href';
        const path = isUrl ? linkedPath(this._client, value, this._folder) : null;
        if (path !== null) {
          element.setAttribute(name, this._client.fileUrl(path));
        } else if (makesRequest(name, value)) {
          element.removeAttribute(name);
        }
      }
    }
    return template.innerHTML;
  }
}

function makesRequest(attribute: string, value: string): boolean {
  if (attribute === 'style') {
    return FETCHING_STYLE.test(value);
  }
  return FETCHING_ATTRIBUTE.test(attribute) && !(attribute === 'src' && value.startsWith('data:'));
}

/** Another page is never embedded, and the sanitizer would leave no trace of it. */
function framesAsLinks(html: string): string {
  if (!/<iframe/i.test(html)) {
    return html;
  }
  const template = parse(html);
  for (const frame of template.content.querySelectorAll('iframe[src]')) {
    const link = frame.ownerDocument.createElement('a');
    link.textContent = frame.getAttribute('src');
    link.setAttribute('href', link.textContent);
    frame.replaceWith(link);
  }
  return template.innerHTML;
}

/** A template's content is inert: it runs no script and fetches nothing. */
function parse(html: string): HTMLTemplateElement {
  const template = document.createElement('template');
  template.innerHTML = html;
  return template;
}
