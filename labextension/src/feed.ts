import type { ServerConnection } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import { keepConnected } from './socket';
import type { IChange, IChangeFeed } from './tokens';

const SCHEMA_ID = 'urn:jupyter-exec-agent:change:v1';

/**
 * The extension's events from Jupyter's event stream.
 *
 * It opens its own WebSocket, because Lab's event manager reconnects without a signal. Events sent
 * in between are lost, so models must know when to reload.
 */
export class ChangeFeed implements IChangeFeed {
  constructor(settings: ServerConnection.ISettings) {
    keepConnected(settings, 'api/events/subscribe', {
      onOpen: () => this._setConnected(true),
      onMessage: text => {
        const event = JSON.parse(text) as IChange & { schema_id: string };
        if (event.schema_id === SCHEMA_ID) {
          this.changed.emit(event);
        }
      },
      onClose: () => this._setConnected(false)
    });
  }

  readonly changed = new Signal<this, IChange>(this);
  readonly connectionChanged = new Signal<this, boolean>(this);
  isBroken = false;

  private _setConnected(connected: boolean): void {
    this.isBroken = !connected;
    this.connectionChanged.emit(connected);
  }
}
