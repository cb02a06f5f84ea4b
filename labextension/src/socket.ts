import { URLExt } from '@jupyterlab/coreutils';
import type { ServerConnection } from '@jupyterlab/services';
import { Poll } from '@lumino/polling';

export interface ISocketListener {
  onOpen(socket: WebSocket): void;
  onMessage(text: string, socket: WebSocket): void;
  /** Also called after an attempt that failed. */
  onClose(): void;
}

/** Open a WebSocket to this route of the server, and again each time that it closes. */
export function keepConnected(
  settings: ServerConnection.ISettings,
  route: string,
  listener: ISocketListener
): void {
  // It resolves when the socket closes. It rejects if that never opened, so the poll backs off.
  const listen = () =>
    new Promise<void>((resolve, reject) => {
      const { appendToken, token, WebSocket, wsUrl } = settings;
      const query = appendToken && token ? URLExt.objectToQueryString({ token }) : '';
      const socket = new WebSocket(URLExt.join(wsUrl, route) + query);
      let opened = false;
      socket.onmessage = ({ data }: MessageEvent<string>) => listener.onMessage(data, socket);
      socket.onopen = () => {
        opened = true;
        listener.onOpen(socket);
      };
      socket.onclose = () => {
        listener.onClose();
        if (opened) {
          resolve();
        } else {
          reject(new Error(`${route} is unreachable.`));
        }
      };
    });
  new Poll({
    name: `jupyter-exec-agent:${route}`,
    factory: listen,
    frequency: { interval: 500, backoff: true, max: 5000 }
  });
}
