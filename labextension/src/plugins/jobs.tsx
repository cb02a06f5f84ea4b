import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { IStatusBar } from '@jupyterlab/statusbar';
import { ITranslator } from '@jupyterlab/translation';
import { ReactWidget, UseSignal } from '@jupyterlab/ui-components';
import * as React from 'react';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { agentIcon } from '../icons';
import { IExecAgent } from '../tokens';

/** The count of jobs in the status bar. */
export const jobsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:jobs',
  description: 'Counts the jobs of agents in the status bar.',
  autoStart: true,
  requires: [IExecAgent, ITranslator],
  optional: [IStatusBar],
  activate: (
    { commands },
    { jobs }: IExecAgent,
    translator: ITranslator,
    statusBar: IStatusBar | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const renderCount = () => (
      <button
        className="jp-ExecAgent-jobCount"
        title={trans.__('Show Agent Sessions')}
        onClick={() => void commands.execute(CommandIDs.showSidebar)}
      >
        <agentIcon.react tag={null} />
        {trans._n('%1 agent job', '%1 agent jobs', jobs.active.length)}
      </button>
    );
    statusBar?.registerStatusItem(jobsPlugin.id, {
      item: ReactWidget.create(<UseSignal signal={jobs.changed}>{renderCount}</UseSignal>),
      align: 'left',
      rank: 5,
      isActive: () => jobs.active.length > 0,
      activeStateChanged: jobs.changed
    });
    // The count is wanted even while the sidebar is hidden.
    jobs.watch();
  }
};
