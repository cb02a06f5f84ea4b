import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import type { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { Widget } from '@lumino/widgets';
import { createContext, useContext } from 'react';

const SVG = 'image/svg+xml';

export interface IRenderers {
  rendermime: IRenderMimeRegistry;
  languages: IEditorLanguageRegistry;
}

export const RenderersContext = createContext<IRenderers | null>(null);

export function useRenderers(): IRenderers {
  const renderers = useContext(RenderersContext);
  if (!renderers) {
    throw new Error('This view must be rendered inside a SessionWidget.');
  }
  return renderers;
}

/** Lab shows no untrusted SVG. In an `<img>` it can neither run scripts nor fetch anything. */
class SvgImage extends Widget implements IRenderMime.IRenderer {
  renderModel({ data }: IRenderMime.IMimeModel): Promise<void> {
    const image = new Image();
    image.src = `data:${SVG},${encodeURIComponent([data[SVG] as string | string[]].flat().join(''))}`;
    this.addClass('jp-RenderedImage');
    this.node.replaceChildren(image);
    return Promise.resolve();
  }
}

export function withSafeSvg(registry: IRenderMimeRegistry): IRenderMimeRegistry {
  const clone = registry.clone();
  clone.addFactory(
    { safe: true, mimeTypes: [SVG], createRenderer: () => new SvgImage() },
    registry.getRank(SVG)
  );
  return clone;
}
