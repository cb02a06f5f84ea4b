/** The connection over which the server asks about open notebooks. See `documents/tabs.py`. */

import type { INotebookContent } from '@jupyterlab/nbformat';
import type { ServerConnection } from '@jupyterlab/services';
import { keepConnected } from '../socket';

export type Question = 'look' | 'prepare' | 'merge';

/** Each question has some of these fields. */
export interface IAnswer {
  content?: INotebookContent;
  has_unsaved_cells?: boolean;
  selected_index?: number;
  selected_source?: string;
  idle_ms?: number;
  typed_sources?: string[];
  conflict_count?: number;
  is_out_of_date?: boolean;
  error?: string;
}

export interface IOpenNotebook {
  readonly path: string;
  answer(question: Question): Promise<IAnswer>;
  /** The server has just learnt that it is open, and may have changed it before. */
  catchUp(): void;
}

/** It connects when the first notebook is opened. */
export class TabChannel {
  constructor(private readonly _settings: ServerConnection.ISettings) {}

  add(notebook: IOpenNotebook): void {
    this._notebooks.add(notebook);
    this.announce();
    if (this._hasStarted) {
      notebook.catchUp();
      return;
    }
    this._hasStarted = true;
    keepConnected(this._settings, 'exec-agent/tabs', {
      onOpen: socket => {
        this._socket = socket;
        this.announce();
        this._notebooks.forEach(each => each.catchUp());
      },
      onMessage: (text, socket) => void this._answer(text, socket),
      onClose: () => (this._socket = undefined)
    });
  }

  remove(notebook: IOpenNotebook): void {
    this._notebooks.delete(notebook);
    this.announce();
  }

  /** Call it when a notebook is renamed. */
  announce(): void {
    this._socket?.send(JSON.stringify({ paths: [...this._notebooks].map(each => each.path) }));
  }

  /** Other tabs can then merge that save. The values are Jupyter's hashes of the file. */
  reportSave(path: string, old: string, hash: string): void {
    this._socket?.send(JSON.stringify({ saved: { path, old, new: hash } }));
  }

  private async _answer(text: string, socket: WebSocket): Promise<void> {
    const { id, question, path } = JSON.parse(text) as {
      id: number;
      question: Question;
      path: string;
    };
    socket.send(JSON.stringify({ id }));
    const notebook = [...this._notebooks].find(each => each.path === path);
    const answer = await notebook
      ?.answer(question)
      .catch((error: unknown) => ({ error: String(error) }));
    if (socket === this._socket) {
      socket.send(JSON.stringify({ id, answer: answer ?? {} }));
    }
  }

  private readonly _notebooks = new Set<IOpenNotebook>();
  private _socket?: WebSocket;
  private _hasStarted = false;
}
