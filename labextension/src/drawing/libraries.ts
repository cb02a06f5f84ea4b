import type { IClient } from '../tokens';
import { toDataUrl } from './dataurl';

/** In the order in which they must run. The build copies them beside the plugin. */
const VEGA_FILES = [
  new URL('installed-packages/vega/build/vega.min.js', import.meta.url),
  new URL('installed-packages/vega-lite/build/vega-lite.min.js', import.meta.url),
  new URL('installed-packages/vega-embed/build/vega-embed.min.js', import.meta.url)
];

/**
 * The scripts that draw charts, each read once.
 *
 * A frame can fetch nothing, not even from Jupyter, so it gets them as data URLs.
 */
export class ChartLibraries {
  constructor(private readonly _client: IClient) {}

  vega(): Promise<string[]> {
    return Promise.all(VEGA_FILES.map(({ href }) => this._load(href, () => fetch(href))));
  }

  /** A script from the kernel's package. Without a version, the newest. */
  fromPackage(name: string, version?: string): Promise<string> {
    return this._load(`${name} ${version ?? ''}`, () => this._client.chartScript(name, version));
  }

  private _load(key: string, request: () => Promise<Response>): Promise<string> {
    let script = this._scripts.get(key);
    if (!script) {
      script = request().then(response => toDataUrl(response, 'text/javascript;charset=utf-8'));
      this._scripts.set(key, script);
      script.catch(() => this._scripts.delete(key));
    }
    return script;
  }

  private readonly _scripts = new Map<string, Promise<string>>();
}
