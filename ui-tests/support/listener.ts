import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** A host other than Jupyter, on loopback. It notes whatever reaches it, and serves some files. */
export class Listener {
  /** The paths that were requested. */
  readonly requests: string[] = [];
  /** Connections and datagrams, which show a contact that made no request. */
  contactCount = 0;

  /** `files` maps a URL's path to a file. */
  static async start(files: Record<string, string> = {}): Promise<Listener> {
    const listener = new Listener();
    listener._http.on('connection', () => listener.contactCount++);
    listener._udp.on('message', () => listener.contactCount++);
    listener._http.on('request', ({ url = '' }, response) => {
      listener.requests.push(url);
      const file = files[url];
      response.setHeader('Access-Control-Allow-Origin', '*');
      const type = url.endsWith('/') ? 'html' : url.endsWith('.css') ? 'css' : 'javascript';
      response.setHeader('Content-Type', `text/${type}`);
      response.end(file ? readFileSync(file) : '[{"x": 1}]');
    });
    await once(listener._http.listen(0, '127.0.0.1'), 'listening');
    await once(listener._udp.bind(0, '127.0.0.1'), 'listening');
    return listener;
  }

  get url(): string {
    return `http://127.0.0.1:${(this._http.address() as AddressInfo).port}`;
  }

  get stunUrl(): string {
    return `stun:127.0.0.1:${this._udp.address().port}`;
  }

  close(): void {
    this._http.close().closeAllConnections();
    this._udp.close();
  }

  private readonly _http = createServer();
  private readonly _udp = createSocket('udp4');
}
