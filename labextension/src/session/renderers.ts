import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import type { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { Widget } from '@lumino/widgets';
import { createContext, useContext } from 'react';

const SVG = 'image/svg+xml';

/** Lab's registries for showing outputs and for highlighting code. */
export interface IRenderers {
  rendermime: IRenderMimeRegistry;
  languages: IEditorLanguageRegistry;
}

/** Provided by `SessionWidget`. Read it with `useRenderers`. */
export const RenderersContext = createContext<IRenderers | null>(null);

export function useRenderers(): IRenderers {
  const renderers = useContext(RenderersContext);
  if (!renderers) {
    throw new Error('This view must be rendered inside a SessionWidget.');
  }
  return renderers;
}

/** Shows untrusted SVG, which Lab will not. In an `<img>` it can neither run scripts nor fetch. */
class SvgImage extends Widget implements IRenderMime.IRenderer {
  renderModel({ data }: IRenderMime.IMimeModel): Promise<void> {
    // A notebook may store text as a list of lines.
    const source = data[SVG] as string | string[];
    const svg = Array.isArray(source) ? source.join('') : source;
    const image = new Image();
    image.src = `data:${SVG},${encodeURIComponent(svg)}`;
    this.addClass('jp-RenderedImage');
    this.node.replaceChildren(image);
    return Promise.resolve();
  }
}

/** A copy of the registry that can show untrusted SVG. */
export function withSafeSvg(registry: IRenderMimeRegistry): IRenderMimeRegistry {
  const clone = registry.clone();
  clone.addFactory(
    { safe: true, mimeTypes: [SVG], createRenderer: () => new SvgImage() },
    registry.getRank(SVG)
  );
  return clone;
}
