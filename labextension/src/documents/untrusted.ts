import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { IDrawing } from '../tokens';

/**
 * Have a notebook's outputs drawn by `drawing` whenever `isUntrusted` says so.
 *
 * Lab draws outputs as it reads the file, before anything can tell whose notebook that is. So each
 * factory is wrapped beforehand, in the notebook's own copy of the registry.
 */
export function drawUntrustedOutputs(
  registry: IRenderMimeRegistry,
  drawing: IDrawing,
  isUntrusted: () => boolean
): void {
  for (const mimeType of registry.mimeTypes) {
    const factory = registry.getFactory(mimeType);
    if (factory) {
      registry.addFactory(
        {
          get safe() {
            return isUntrusted() || factory.safe;
          },
          mimeTypes: [mimeType],
          createRenderer: options =>
            isUntrusted() ? drawing.createRenderer() : factory.createRenderer(options)
        },
        registry.getRank(mimeType)
      );
    }
  }
}
