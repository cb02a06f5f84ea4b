import type { IStatus } from '@jupyter-exec-agent/wire';
import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { IStatusBar } from '@jupyterlab/statusbar';
import { ITranslator, type TranslationBundle } from '@jupyterlab/translation';
import { ReactWidget, UseSignal } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import * as React from 'react';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { agentIcon } from '../icons';
import { runTitle, statusLabel } from '../labels';
import { IExecAgent } from '../tokens';

export const jobsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:jobs',
  description: 'Counts the jobs of agents in the status bar, and says when one ends.',
  autoStart: true,
  requires: [IExecAgent, ITranslator],
  optional: [IStatusBar, ISettingRegistry],
  activate: async (
    { commands },
    { jobs }: IExecAgent,
    translator: ITranslator,
    statusBar: IStatusBar | null,
    settingRegistry: ISettingRegistry | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const count = () => (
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
      item: ReactWidget.create(<UseSignal signal={jobs.changed}>{count}</UseSignal>),
      align: 'left',
      rank: 5,
      isActive: () => jobs.active.length > 0,
      activeStateChanged: jobs.changed
    });

    const settings = await settingRegistry?.load(jobsPlugin.id);
    jobs.ended.connect((_, job) => {
      if (settings?.composite.notify !== false) {
        announce(job, commands, trans);
      }
    });
    jobs.watch();
  }
};

function announce(job: IStatus, commands: CommandRegistry, trans: TranslationBundle): void {
  const failed = job.status === 'failed' || job.status === 'timeout';
  const args = { sessionId: job.session_id, runId: job.run_id };
  Notification.emit(
    trans.__('Agent job · %1: %2', statusLabel(job.status, trans), runTitle(job, trans)),
    failed ? 'error' : job.status === 'completed' ? 'success' : 'info',
    {
      autoClose: 8000,
      actions: [
        {
          label: trans.__('Show'),
          callback: () => void commands.execute(CommandIDs.openSession, args)
        }
      ]
    }
  );
}
