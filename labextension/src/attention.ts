/** What each kind of item that waits for the person says, and where it leads. */

import type { IAttentionItem, RunStatus } from '@jupyter-exec-agent/wire';
import type { Notification } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import type { CommandRegistry } from '@lumino/commands';
import { CommandIDs } from './constants';
import { statusLabel } from './labels';

/** How an item is announced and listed. */
interface IAttentionLabel {
  heading: string;
  type: Notification.TypeOptions;
  /** Whether an agent may be waiting for the person. Its notification then stays open. */
  needsAnswer: boolean;
}

export function describeAttention(item: IAttentionItem, trans: TranslationBundle): IAttentionLabel {
  const { kind, status } = item;
  const session = item.session_name ?? item.session_id;
  if (kind === 'message') {
    return { heading: trans.__('Message from %1', session), type: 'info', needsAnswer: true };
  }
  if (kind === 'access') {
    return { heading: trans.__('%1 asks for access', session), type: 'warning', needsAnswer: true };
  }
  const outcome =
    status === 'exhausted' ? trans.__('Out of budget') : statusLabel(status as RunStatus, trans);
  const heading =
    kind === 'job' ? trans.__('Job in %1 · %2', session, outcome) : trans.__('Task · %1', outcome);
  const type = status === 'completed' ? 'success' : status === 'cancelled' ? 'info' : 'error';
  return { heading, type, needsAnswer: false };
}

/** Open the item's session, which counts as seeing it. A request leads to where it is answered. */
export function showAttention(item: IAttentionItem, commands: CommandRegistry): Promise<unknown> {
  if (item.kind === 'access') {
    return commands.execute(CommandIDs.showAccess);
  }
  const runId = item.kind === 'job' ? item.item_id : undefined;
  return commands.execute(CommandIDs.openSession, { sessionId: item.session_id, runId });
}
