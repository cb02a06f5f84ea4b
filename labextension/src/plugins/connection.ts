import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ITranslator } from '@jupyterlab/translation';
import { Client } from '../client';
import { TRANSLATION_DOMAIN } from '../constants';
import { ChangeFeed } from '../feed';
import { AttentionModel } from '../models/attention';
import { JobsModel } from '../models/jobs';
import { SessionsModel } from '../models/sessions';
import { IExecAgent } from '../tokens';

/** Provides `IExecAgent`: the client, the event feed and the shared models. */
export const connectionPlugin: JupyterFrontEndPlugin<IExecAgent> = {
  id: 'jupyter-exec-agent:connection',
  description: 'Connects to the server extension.',
  provides: IExecAgent,
  requires: [ITranslator],
  activate: ({ serviceManager: { serverSettings } }, translator: ITranslator) => {
    const client = new Client(serverSettings, translator.load(TRANSLATION_DOMAIN));
    const connection = { client, feed: new ChangeFeed(serverSettings) };
    return {
      ...connection,
      sessions: new SessionsModel(connection),
      jobs: new JobsModel(connection),
      attention: new AttentionModel(connection)
    };
  }
};
