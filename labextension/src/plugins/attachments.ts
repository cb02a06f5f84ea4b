import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Clipboard } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { ITranslator } from '@jupyterlab/translation';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { downloadUrl } from '../documents/download';
import { MAX_VIEWED_BYTES, WorkspaceDrive } from '../documents/drive';
import { withErrorDialog } from '../errordialog';
import { IExecAgent } from '../tokens';
import { describeArgs, stringArg } from './args';

/** The commands on attachments, and the drive through which viewers read them. */
export const attachmentsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:attachments',
  description: 'Opens the files that runs made in the viewers of JupyterLab.',
  autoStart: true,
  requires: [IExecAgent, ITranslator],
  activate: (
    { commands, docRegistry, serviceManager },
    { client }: IExecAgent,
    translator: ITranslator
  ) => {
    const trans = translator.load(TRANSLATION_DOMAIN);
    const drive = new WorkspaceDrive(client, serviceManager.serverSettings, trans);
    serviceManager.contents.addDrive(drive);
    const pathOf = (args: ReadonlyPartialJSONObject) => stringArg(args, 'path') ?? '';

    commands.addCommand(CommandIDs.openAttachment, {
      label: trans.__('Open Attachment'),
      describedBy: describeArgs({ path: 'string', mime: 'string', size: 'number' }),
      execute: args =>
        withErrorDialog(trans.__('Open Attachment'), () => {
          const path = pathOf(args);
          const viewable =
            docRegistry.getFileTypesForPath(path).length > 0 ||
            stringArg(args, 'mime')?.startsWith('text/');
          if (!viewable || Number(args.size) > MAX_VIEWED_BYTES) {
            return commands.execute(CommandIDs.downloadAttachment, args);
          }
          return commands.execute('docmanager:open', {
            path: `${drive.name}:${path}`,
            factory: docRegistry.defaultRenderedWidgetFactory(path).name,
            kernelPreference: { shouldStart: false, canStart: false }
          });
        })
    });

    commands.addCommand(CommandIDs.downloadAttachment, {
      label: trans.__('Download Attachment'),
      describedBy: describeArgs({ path: 'string' }),
      execute: args =>
        downloadUrl(client.fileUrl(pathOf(args), { download: 1 }), PathExt.basename(pathOf(args)))
    });

    commands.addCommand(CommandIDs.copyAttachmentPath, {
      label: trans.__('Copy Attachment Path'),
      describedBy: describeArgs({ path: 'string' }),
      execute: args => Clipboard.copyToSystem(pathOf(args))
    });
  }
};
