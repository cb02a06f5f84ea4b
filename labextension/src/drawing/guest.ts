/** The script that runs inside the sandboxed frame, before the output's own. */

/** What the frame tells Lab. The output's scripts can send these too, so none is trusted. */
export interface IGuestMessage {
  height?: number;
  /** A URL that the content policy refused. */
  blocked?: string;
  /** A link that was clicked. */
  link?: string;
}

interface IVegaSpec {
  width?: unknown;
  mark?: unknown;
  layer?: unknown;
  encoding?: object;
}

type VegaEmbed = (target: string | HTMLElement, spec: IVegaSpec, options?: object) => unknown;
type PlotlyGraph = HTMLElement & { layout: { width?: number } };

interface IBokehModel {
  type: string;
  width?: number | null;
}

/** The globals of the chart libraries, as far as they are used here. */
interface ILibraries {
  vegaEmbed?: VegaEmbed;
  Plotly?: {
    relayout(graph: PlotlyGraph, layout: { width: number }): unknown;
    Plots: { resize(graph: PlotlyGraph): unknown };
  };
  Bokeh?: { documents: { all_models?: Set<IBokehModel> }[] };
}

/**
 * Reports to Lab, and fits charts to the frame's width.
 *
 * It is sent to the frame as its source text, so it must use nothing from outside its own body.
 */
export function runInFrame(): void {
  const libraries = window as ILibraries;
  const send = (message: IGuestMessage) => parent.parent.postMessage(message, '*');

  document.addEventListener('securitypolicyviolation', event =>
    send({ blocked: event.blockedURI })
  );

  // No content policy covers WebRTC. Chromium refuses it by crashing the frame.
  Object.assign(window, { RTCPeerConnection: undefined, webkitRTCPeerConnection: undefined });

  // The frame may not navigate, and even a link within the page would.
  addEventListener('click', event => {
    const link = event.composedPath().find(node => node instanceof HTMLAnchorElement);
    const href = link?.getAttribute('href');
    if (href && !event.defaultPrevented) {
      event.preventDefault();
      if (href.startsWith('#')) {
        document.getElementById(decodeURIComponent(href.slice(1)))?.scrollIntoView();
      } else {
        send({ link: href });
      }
    }
  });

  const embed = libraries.vegaEmbed;
  const embedToFit: VegaEmbed = (target, spec, options) => {
    const DEFAULT_WIDTH = 720;
    const ROOM_FOR_AXES = 120;
    const host = typeof target === 'string' ? document.querySelector<HTMLElement>(target) : target;
    const hasFacets = ['row', 'column', 'facet'].some(name => name in (spec.encoding ?? {}));
    const isOneView = Boolean(spec.mark ?? spec.layer) && !hasFacets;
    // Its menu only opens windows and downloads, which the sandbox forbids.
    const withoutMenu = { ...options, actions: false };
    if (!host || !isOneView || typeof spec.width === 'object') {
      // Vega-Lite cannot fit these to a width. As SVG they are scaled down, and still find the mouse.
      return embed?.(target, spec, { ...withoutMenu, renderer: 'svg' });
    }
    const width = typeof spec.width === 'number' ? spec.width + ROOM_FOR_AXES : DEFAULT_WIDTH;
    const maxWidth = spec.width === 'container' ? 'none' : `${width}px`;
    Object.assign(host.style, { display: 'block', width: '100%', maxWidth });
    return embed?.(host, { ...spec, width: 'container' }, withoutMenu);
  };
  if (embed) {
    libraries.vegaEmbed = Object.assign(embedToFit, embed);
  }

  // A chart keeps the width that its code chose, unless that does not fit.
  const chosenWidths = new WeakMap<object, number | null | undefined>();
  const fittingWidth = (chart: object, current?: number | null) => {
    if (!chosenWidths.has(chart)) {
      chosenWidths.set(chart, current);
    }
    const chosen = chosenWidths.get(chart);
    const available = document.body.clientWidth;
    return chosen && available > 0 ? Math.min(chosen, available) : null;
  };

  const fitCharts = () => {
    for (const graph of document.querySelectorAll<PlotlyGraph>('.js-plotly-plot')) {
      const width = fittingWidth(graph, graph.layout.width);
      if (width === null) {
        libraries.Plotly?.Plots.resize(graph);
      } else if (width !== graph.layout.width) {
        libraries.Plotly?.relayout(graph, { width });
      }
    }
    for (const { all_models: models = [] } of libraries.Bokeh?.documents ?? []) {
      for (const plot of [...models].filter(({ type }) => type === 'Figure' || type === 'Plot')) {
        plot.width = fittingWidth(plot, plot.width) ?? plot.width;
      }
    }
  };

  const update = () => {
    const { body, documentElement: root } = document;
    const scrollbar = innerHeight - root.clientHeight;
    send({ height: Math.max(root.getBoundingClientRect().height, body.scrollHeight) + scrollbar });
    fitCharts();
  };
  addEventListener('DOMContentLoaded', () => new ResizeObserver(update).observe(document.body));
  addEventListener('load', update);
}
