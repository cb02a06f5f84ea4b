import type { IStatus, RunStatus } from '@jupyter-exec-agent/wire';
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

const NOTIFICATION_MS = 8000;

const NOTIFICATION_TYPES: Partial<Record<RunStatus, Notification.TypeOptions>> = {
  completed: 'success',
  failed: 'error',
  timeout: 'error'
};

/** The count of jobs in the status bar, and the notification when one ends. */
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

    const settings = await settingRegistry?.load(jobsPlugin.id);
    jobs.ended.connect((_, job) => {
      if (settings?.composite.notify !== false) {
        notifyJobEnded(job, commands, trans);
      }
    });
    // The count and the notifications are wanted even while the sidebar is hidden.
    jobs.watch();
  }
};

function notifyJobEnded(job: IStatus, commands: CommandRegistry, trans: TranslationBundle): void {
  const args = { sessionId: job.session_id, runId: job.run_id };
  Notification.emit(
    trans.__('Agent job · %1: %2', statusLabel(job.status, trans), runTitle(job, trans)),
    NOTIFICATION_TYPES[job.status] ?? 'info',
    {
      autoClose: NOTIFICATION_MS,
      actions: [
        {
          label: trans.__('Show'),
          callback: () => void commands.execute(CommandIDs.openSession, args)
        }
      ]
    }
  );
}
