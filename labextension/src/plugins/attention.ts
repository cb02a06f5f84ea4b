import type { IAttentionItem } from '@jupyter-exec-agent/wire';
import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { ITranslator } from '@jupyterlab/translation';
import { describeAttention, showAttention } from '../attention';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { withErrorDialog } from '../errordialog';
import { IExecAgent } from '../tokens';
import { describeArgs } from './args';
import { jobsPlugin } from './jobs';

const NOTIFICATION_MS = 8000;

/** More items than this at once get one notification between them. */
const MAX_NOTIFICATIONS = 3;

/** Raises a notification for whatever begins to wait for the person. */
export const attentionPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:attention',
  description: 'Tells the person of messages and requests, and of jobs and tasks that have ended.',
  autoStart: true,
  requires: [IExecAgent, ITranslator],
  optional: [ISettingRegistry, ICommandPalette],
  activate: async (
    { commands },
    { attention }: IExecAgent,
    translator: ITranslator,
    settingRegistry: ISettingRegistry | null,
    palette: ICommandPalette | null
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    commands.addCommand(CommandIDs.markAllSeen, {
      label: trans.__('Mark All Agent News as Seen'),
      describedBy: describeArgs({}),
      isEnabled: () => attention.total > 0,
      execute: () =>
        withErrorDialog(trans.__('Nothing was marked as seen'), () =>
          attention.markSeen(() => true)
        )
    });
    palette?.addItem({ command: CommandIDs.markAllSeen, category: trans.__('Agent Sessions') });

    /** The ids of the items that each notification is about. */
    const notifications = new Map<string, string[]>();
    const notify = (items: IAttentionItem[], message: string, show: () => unknown) => {
      const { type = 'info', needsAnswer = false } =
        items.length === 1 && items[0] ? describeAttention(items[0], trans) : {};
      const id = Notification.emit(message, type, {
        autoClose: needsAnswer ? false : NOTIFICATION_MS,
        actions: [{ label: trans.__('Show'), callback: () => void show() }]
      });
      notifications.set(
        id,
        items.map(item => item.item_id)
      );
    };

    const jobSettings = await settingRegistry?.load(jobsPlugin.id);
    attention.arrived.connect((_, arrived) => {
      const wantsJobs = jobSettings?.composite.notify !== false;
      const items = arrived.filter(item => wantsJobs || item.kind !== 'job').reverse();
      if (items.length > MAX_NOTIFICATIONS) {
        const message = trans.__('%1 things from agents wait for you.', items.length);
        notify(items, message, () => commands.execute(CommandIDs.showSidebar));
        return;
      }
      for (const item of items) {
        const { heading } = describeAttention(item, trans);
        notify([item], `${heading}: ${item.title}`, () => showAttention(item, commands));
      }
    });

    attention.changed.connect(() => {
      const waiting = new Set(attention.items.map(item => item.item_id));
      for (const [id, itemIds] of notifications) {
        if (!itemIds.some(itemId => waiting.has(itemId))) {
          Notification.dismiss(id);
          notifications.delete(id);
        }
      }
    });
    // The notifications and the badge are wanted even while the sidebar is hidden.
    attention.watch();
  }
};
