import { URLExt } from '@jupyterlab/coreutils';
import type { ServerConnection } from '@jupyterlab/services';
import { Poll } from '@lumino/polling';
import { Signal } from '@lumino/signaling';
import type { IChange, IChangeFeed } from './tokens';

const SCHEMA_ID = 'urn:jupyter-exec-agent:change:v1';

/**
 * The extension's events from Jupyter's event stream.
 *
 * It opens its own WebSocket, because Lab's event manager reconnects without a signal. Events sent
 * in between are lost, so models must know when to reload.
 */
export class ChangeFeed implements IChangeFeed {
  constructor(private readonly _settings: ServerConnection.ISettings) {
    // The poll reconnects each time the socket closes.
    new Poll({
      name: 'jupyter-exec-agent:feed',
      factory: () => this._listen(),
      frequency: { interval: 500, backoff: true, max: 5000 }
    });
  }

  readonly changed = new Signal<this, IChange>(this);
  readonly connectionChanged = new Signal<this, boolean>(this);
  isBroken = false;

  /** Resolves when the socket closes. Rejects if it never opened, so that the poll backs off. */
  private _listen(): Promise<void> {
    const { appendToken, token, WebSocket, wsUrl } = this._settings;
    const query = appendToken && token ? URLExt.objectToQueryString({ token }) : '';
    const socket = new WebSocket(URLExt.join(wsUrl, 'api/events/subscribe') + query);
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      const event = JSON.parse(data) as IChange & { schema_id: string };
      if (event.schema_id === SCHEMA_ID) {
        this.changed.emit(event);
      }
    };
    return new Promise((resolve, reject) => {
      let opened = false;
      socket.onopen = () => {
        opened = true;
        this._setConnected(true);
      };
      socket.onclose = () => {
        this._setConnected(false);
        if (opened) {
          resolve();
        } else {
          reject(new Error('The event stream is unreachable.'));
        }
      };
    });
  }

  private _setConnected(connected: boolean): void {
    this.isBroken = !connected;
    this.connectionChanged.emit(connected);
  }
}
