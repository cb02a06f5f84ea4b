import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Client } from '../client';
import { ChangeFeed } from '../feed';
import { JobsModel } from '../models/jobs';
import { SessionsModel } from '../models/sessions';
import { IExecAgent } from '../tokens';

/** Provides `IExecAgent`: the client, the event feed and the shared models. */
export const connectionPlugin: JupyterFrontEndPlugin<IExecAgent> = {
  id: 'jupyter-exec-agent:connection',
  description: 'Connects to the server extension.',
  provides: IExecAgent,
  activate: ({ serviceManager: { serverSettings } }) => {
    const connection = { client: new Client(serverSettings), feed: new ChangeFeed(serverSettings) };
    return {
      ...connection,
      sessions: new SessionsModel(connection),
      jobs: new JobsModel(connection)
    };
  }
};
