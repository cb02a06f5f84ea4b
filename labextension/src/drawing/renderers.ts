import {
  errorRendererFactory,
  htmlRendererFactory,
  imageRendererFactory,
  type IRenderMime,
  type IRenderMimeRegistry,
  latexRendererFactory,
  markdownRendererFactory,
  MimeModel,
  textRendererFactory
} from '@jupyterlab/rendermime';
import type { TranslationBundle } from '@jupyterlab/translation';
import { Panel, Widget } from '@lumino/widgets';
import type { IClient, IDrawing } from '../tokens';
import { SandboxedFrame } from './frame';
import { ChartLibraries } from './libraries';
import { PageBuilder, plotlyHtml, vegaHtml } from './page';
import { needsFrame, OfflineSanitizer } from './sanitizer';
import { typesetter } from './typesetter';

/** A format whose value is all of an output's formats. */
export const WRAPPED_OUTPUT = 'application/vnd.exec-agent.output+json';

const HTML = 'text/html';
const SVG = 'image/svg+xml';
const JSON_TYPE = 'application/json';
const VEGA = /^application\/vnd\.vega(lite)?\.v\d+[+.]json$/;
const PLOTLY = /^application\/vnd\.plotly\.v\d+\+json$/;

/** Lab's own renderers that only show what they are given, once their HTML is sanitized. */
const FACTORIES = [
  htmlRendererFactory,
  markdownRendererFactory,
  latexRendererFactory,
  imageRendererFactory,
  errorRendererFactory,
  textRendererFactory
];

/** From the best format of an output to the worst. */
const PREFERRED = [
  VEGA,
  PLOTLY,
  /^text\/html$/,
  /^text\/markdown$/,
  /^text\/latex$/,
  /^image\/svg\+xml$/,
  /^image\/(png|jpeg|gif|webp|bmp)$/,
  /^application\/json$/,
  /^application\/vnd\.jupyter\.std(out|err)$/,
  /^text\/plain$/
];

/**
 * Draws outputs so that none can reach Jupyter or the network.
 *
 * It uses no renderer that another extension adds. Those for Vega, Plotly and Mermaid draw in
 * Lab's own page, and fetch any URL that a chart names.
 */
export class Drawing implements IDrawing {
  /** `_openFile` shows a file of the workspace, when a link to it is clicked. */
  constructor(
    private readonly _registry: IRenderMimeRegistry,
    private readonly _client: IClient,
    private readonly _trans: TranslationBundle,
    private readonly _openFile: (path: string) => void
  ) {
    this._pages = new PageBuilder(_client, new ChartLibraries(_client));
  }

  createRenderer(folder = ''): IRenderMime.IRenderer {
    const renderer = new OutputRenderer((model, slot) => this._draw(model, folder, slot));
    renderer.node.addEventListener('click', event => {
      const link = (event.target as Element).closest('a[href]');
      const path = link instanceof HTMLAnchorElement && this._client.filePath(link.href);
      if (path) {
        event.preventDefault();
        this._openFile(path);
      }
    });
    return renderer;
  }

  private async _draw(model: IRenderMime.IMimeModel, folder: string, slot: ISlot): Promise<void> {
    const formats = (model.data[WRAPPED_OUTPUT] ?? model.data) as IRenderMime.IMimeModel['data'];
    const types = Object.keys(formats);
    const mimeType = PREFERRED.flatMap(pattern => types.filter(type => pattern.test(type)))[0];
    if (mimeType === undefined) {
      slot.show(new Widget());
      return;
    }
    const value = formats[mimeType];
    const page = pageFor(mimeType, value, model.metadata.wholePage === true);
    if (page !== null) {
      const html = await this._pages.build(page, folder);
      slot.show(new SandboxedFrame(html, this._client, this._trans, folder));
    } else if (mimeType === SVG) {
      slot.show(svgImage(asText(value)));
    } else {
      // A stream keeps its renderer as it grows, so that it does not flicker.
      const isReused = slot.previous?.node.dataset.mimeType === mimeType;
      const renderer = isReused
        ? (slot.previous as IRenderMime.IRenderer)
        : this._createLabRenderer(mimeType, folder);
      // Lab's renderers wait until they are in the page.
      slot.show(renderer);
      const data = { [mimeType]: mimeType === JSON_TYPE ? value : asText(value) };
      await renderer.renderModel(new MimeModel({ data, metadata: model.metadata, trusted: false }));
    }
  }

  private _createLabRenderer(mimeType: string, folder: string): IRenderMime.IRenderer {
    const { markdownParser, sanitizer } = this._registry;
    const factory =
      FACTORIES.find(({ mimeTypes }) => mimeTypes.includes(mimeType)) ??
      this._registry.getFactory(mimeType) ??
      textRendererFactory;
    return factory.createRenderer({
      mimeType,
      sanitizer: new OfflineSanitizer(sanitizer, this._client, folder),
      latexTypesetter: typesetter,
      // Lab would draw a Mermaid block in its own page, where a diagram can load an image.
      markdownParser: markdownParser && {
        render: source => markdownParser.render(source.replace(/(?<=```|~~~)\s*mermaid/gi, ''))
      },
      resolver: null,
      linkHandler: null
    });
  }

  private readonly _pages: PageBuilder;
}

/** The place in which one model is drawn. */
interface ISlot {
  /** What shows the model before it. */
  previous?: Widget;
  /** It disposes of the widget instead, if a later model has come meanwhile. */
  show(widget: Widget): void;
}

/** Holds the widget that shows the latest model. */
class OutputRenderer extends Panel implements IRenderMime.IRenderer {
  constructor(
    private readonly _draw: (model: IRenderMime.IMimeModel, slot: ISlot) => Promise<void>
  ) {
    super();
    this.addClass('jp-ExecAgent-drawing');
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const revision = ++this._revision;
    const previous = this.widgets[0];
    const show = (widget: Widget) => {
      if (revision !== this._revision || this.isDisposed) {
        widget.dispose();
      } else if (widget !== previous) {
        previous?.dispose();
        this.addWidget(widget);
      }
    };
    return this._draw(model, { previous, show });
  }

  private _revision = 0;
}

/** The HTML to show in a frame. Null if this format needs none. */
function pageFor(mimeType: string, value: unknown, isWholePage: boolean): string | null {
  if (VEGA.test(mimeType)) {
    return vegaHtml(value);
  }
  if (PLOTLY.test(mimeType)) {
    return plotlyHtml(value);
  }
  return mimeType === HTML && (isWholePage || needsFrame(asText(value))) ? asText(value) : null;
}

/** In an `<img>`, SVG can neither run scripts nor fetch. */
function svgImage(svg: string): Widget {
  const widget = new Widget();
  widget.addClass('jp-RenderedImage');
  widget.node.appendChild(new Image()).src = `data:${SVG},${encodeURIComponent(svg)}`;
  return widget;
}

/** A notebook may store text as a list of lines. */
function asText(value: unknown): string {
  return Array.isArray(value) ? value.join('') : String(value);
}
