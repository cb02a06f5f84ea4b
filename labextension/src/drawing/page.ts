/** Builds the page for a sandboxed frame, with everything that it needs inside it. */

import { linkedPath } from '../paths';
import type { IClient } from '../tokens';
import { toDataUrl } from './dataurl';
import { runInFrame } from './guest';
import type { ChartLibraries } from './libraries';

const VEGA_URL = /https:\/\/cdn\.jsdelivr\.net\/npm\/+vega(?:-lite|-embed)?@[\w.?^~-]*/g;
const PLOTLY_URL = /^https:\/\/cdn\.plot\.ly\/plotly-[\w.-]+\.js$/;
const BOKEH_URL =
  /^https:\/\/cdn\.bokeh\.org\/bokeh\/\w+\/(bokeh(?:-[a-z]+)?)-(\d[\w.]*)\.min\.js$/;
const PANEL_URL = /^https:\/\/cdn\.holoviz\.org\/(panel)\/([\w.]+)\/dist\/panel\.min\.js$/;
/** A HoloViews chart names these, and looks the same without them. */
const PANEL_STYLE_URL =
  /https:\/\/cdn\.holoviz\.org\/panel\/[\w.]+\/dist\/(?:css\/(?:listpanel|loading)|bundled\/theme\/\w+)\.css(?:\?v=[\w.]+)?/g;

/** The most files of the workspace that are put into one page. */
const MAX_EMBEDDED_FILES = 100;

/** Outputs are written for a notebook's styles. With `:where`, any rule of their own wins. */
const DEFAULT_STYLE = `
:where(html) { color: #1b1b1b; background: white; font: 14px system-ui, sans-serif; }
:where(body) { margin: 8px; }
:where(img, video), .vega-embed svg.marks { max-width: 100%; height: auto; }
.animation, .vega-embed, .plotly-graph-div, div:has(> .plotly-graph-div) { max-width: 100%; }
:where(table) { border: none; border-collapse: collapse; font-variant-numeric: tabular-nums; }
:where(table.dataframe, table[id^="T_"]) :where(th, td) { padding: 4px 8px; border: none; text-align: end; }
:where(table.dataframe, table[id^="T_"]) :where(thead) { border-bottom: 1px solid #bdbdbd; }
`;

/** The player of a matplotlib animation takes its icons from there. */
const PLAYER_ICONS_URL =
  'https://maxcdn.bootstrapcdn.com/font-awesome/4.4.0/css/font-awesome.min.css';
const PLAYER_ICONS = `
.fa { display: inline-block; font: normal 10px/20px sans-serif; white-space: nowrap; }
.fa-flip-horizontal, .fa-step-backward, .fa-fast-backward { transform: scaleX(-1); }
.fa-play::before { content: "►"; }
.fa-pause::before { content: "❚❚"; }
.fa-step-forward::before, .fa-step-backward::before { content: "►❙"; }
.fa-fast-forward::before, .fa-fast-backward::before { content: "►►❙"; }
.fa-plus::before { content: "+"; font-size: 16px; }
.fa-minus::before { content: "−"; font-size: 16px; }
`;

const SHOW_ERROR = 'error => (chart.textContent = String(error))';

/** HTML that draws a Vega or Vega-Lite specification. */
export function vegaHtml(spec: unknown): string {
  return chartHtml(`vegaEmbed(chart, ${scriptJson(spec)}).catch(${SHOW_ERROR})`);
}

/** HTML that draws a Plotly figure. */
export function plotlyHtml(figure: unknown): string {
  return chartHtml(`Plotly.newPlot(chart, ${scriptJson(figure)}).catch(${SHOW_ERROR})`);
}

/** Whether a page has no text and no picture until its scripts run, as a chart's page. */
export function isBlankWithoutScripts(html: string): boolean {
  const { body } = new DOMParser().parseFromString(html, 'text/html');
  body.querySelectorAll('script, style').forEach(element => element.remove());
  return body.textContent.trim() === '' && !body.querySelector('img[src], svg');
}

function chartHtml(script: string): string {
  return `<div id="chart"></div><script>${script}</script>`;
}

/** JSON that cannot end the script that holds it. */
function scriptJson(value: unknown): string {
  return JSON.stringify(value).replaceAll('<', '\\u003c');
}

/** Makes pages that need no network, as far as the chart libraries and the workspace allow. */
export class PageBuilder {
  constructor(
    private readonly _client: IClient,
    private readonly _libraries: ChartLibraries
  ) {}

  /** `folder` is the one in the workspace from which relative URLs start. */
  async build(html: string, folder: string): Promise<string> {
    // Altair's loader adds its scripts as it runs. They are there already, so it gets empty ones.
    const source = html.replace(VEGA_URL, 'data:,').replace(PANEL_STYLE_URL, 'data:text/css,');
    // This document is inert: it runs no script and fetches nothing.
    const page = new DOMParser().parseFromString(source, 'text/html');
    const [libraries] = await Promise.all([this._librariesFor(html), this._embed(page, folder)]);

    const create = (tag: string, properties: object) =>
      Object.assign(page.createElement(tag), properties);
    page.head.prepend(
      create('style', { textContent: DEFAULT_STYLE }),
      ...libraries.map(src => create('script', { src })),
      create('script', { textContent: `(${runInFrame.toString()})()` })
    );
    return `<!DOCTYPE html>${page.documentElement.outerHTML}`;
  }

  private async _librariesFor(html: string): Promise<string[]> {
    const vega = html.includes('vegaEmbed') ? await this._libraries.vega() : [];
    const needsPlotly = html.includes('Plotly.newPlot(') && !html.includes('plotly.js v');
    return needsPlotly ? [...vega, await this._libraries.fromPackage('plotly.min.js')] : vega;
  }

  /** What cannot be embedded stays as it is. The frame then refuses it, and tells the person. */
  private async _embed(page: Document, folder: string): Promise<void> {
    const selector = ':is(script, img, audio, video, source)[src], link[rel=stylesheet][href]';
    const elements = [...page.querySelectorAll(selector)];
    let fileCount = 0;
    await Promise.allSettled(
      elements.map(async element => {
        const attribute = element.hasAttribute('src') ? 'src' : 'href';
        const url = element.getAttribute(attribute) ?? '';
        const [, library, version] = BOKEH_URL.exec(url) ?? PANEL_URL.exec(url) ?? [];
        const path = linkedPath(this._client, url, folder);
        let embedded: string;
        if (PLOTLY_URL.test(url)) {
          embedded = 'data:,';
        } else if (url === PLAYER_ICONS_URL && page.querySelector('.anim-buttons')) {
          embedded = `data:text/css;charset=utf-8,${encodeURIComponent(PLAYER_ICONS)}`;
        } else if (library) {
          embedded = await this._libraries.fromPackage(`${library}.min.js`, version);
        } else if (path !== null && fileCount++ < MAX_EMBEDDED_FILES) {
          embedded = await toDataUrl(await this._client.file(path));
        } else {
          return;
        }
        element.setAttribute(attribute, embedded);
        element.removeAttribute('integrity');
      })
    );
  }
}
