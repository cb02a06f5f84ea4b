import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Clipboard, Notification, WidgetTracker } from '@jupyterlab/apputils';
import { PageConfig, PathExt } from '@jupyterlab/coreutils';
import type { DocumentWidget } from '@jupyterlab/docregistry';
import { ITranslator } from '@jupyterlab/translation';
import { CommandIDs, TRANSLATION_DOMAIN } from '../constants';
import { downloadUrl } from '../documents/download';
import { DRIVE_NAME, WorkspaceDrive } from '../documents/drive';
import { MAX_VIEWED_BYTES } from '../drawing/files';
import { isBlankWithoutScripts } from '../drawing/page';
import { withErrorDialog } from '../errordialog';
import { describeFileError } from '../errors';
import { IDrawing, IExecAgent } from '../tokens';
import {
  EmptyModelFactory,
  type FileViewer,
  FileViewerFactory,
  VIEWER_KINDS,
  VIEWER_NAME
} from '../viewer/widget';
import { describeArgs, stringArg } from './args';

const NOTIFICATION_MS = 4000;

/** Lab's viewers that make no request for a file's content. Other text opens in the editor. */
const LAB_VIEWERS: Record<string, string | undefined> = {
  'application/json': 'JSON',
  'application/pdf': 'PDF'
};

/**
 * The attachment that the page's address names, which Lab then no longer sees.
 *
 * Lab puts the document in front into its address, and opens it after a reload through a file
 * browser. Our drive has none, so Lab would show an error.
 */
function takeAttachmentFromAddress(): string | null {
  const prefix = `${DRIVE_NAME}:`;
  const treePath = PageConfig.getOption('treePath');
  if (!treePath.startsWith(prefix)) {
    return null;
  }
  PageConfig.setOption('treePath', '');
  return treePath.slice(prefix.length);
}

/** The commands on attachments, our viewer, and the drive through which Lab's viewers read. */
export const attachmentsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-exec-agent:attachments',
  description: 'Opens the files that runs made.',
  autoStart: true,
  requires: [IExecAgent, IDrawing, ITranslator],
  optional: [ILayoutRestorer],
  activate: (
    { commands, docRegistry, restored, serviceManager },
    agent: IExecAgent,
    drawing: IDrawing,
    translator: ITranslator,
    restorer: ILayoutRestorer | null
  ) => {
    const { client } = agent;
    const trans = translator.load(TRANSLATION_DOMAIN);
    const drive = new WorkspaceDrive(client, serviceManager.serverSettings, trans);
    serviceManager.contents.addDrive(drive);

    const models = new EmptyModelFactory();
    const factory = new FileViewerFactory({ agent, commands, trans }, drawing, models.name);
    docRegistry.addModelFactory(models);
    docRegistry.addWidgetFactory(factory);
    const viewers = new WidgetTracker<DocumentWidget<FileViewer>>({ namespace: 'exec-agent-file' });
    factory.widgetCreated.connect((_, viewer) => void viewers.add(viewer));
    void restorer?.restore(viewers, {
      command: 'docmanager:open',
      args: ({ context }) => ({ path: context.path, factory: VIEWER_NAME }),
      name: ({ context }) => context.path
    });

    const addFileCommand = (id: string, label: string, execute: (path: string) => unknown) =>
      commands.addCommand(id, {
        label,
        describedBy: describeArgs({ path: 'string' }),
        execute: args =>
          withErrorDialog(label, async () => {
            const path = stringArg(args, 'path') ?? '';
            try {
              await execute(path);
            } catch (error) {
              throw new Error(describeFileError(error, path, trans), { cause: error });
            }
          })
      });
    const download = (path: string) =>
      downloadUrl(client.fileUrl(path, { download: 1 }), PathExt.basename(path));

    addFileCommand(CommandIDs.openAttachment, trans.__('Open Attachment'), async path => {
      const { kind, mime, size_bytes: size } = await client.preview(path);
      const labViewer = kind === 'image' ? 'Image' : LAB_VIEWERS[mime];
      const isReadInParts = ['table', 'audio', 'video'].includes(kind);
      if ((kind === 'binary' && !labViewer) || (size > MAX_VIEWED_BYTES && !isReadInParts)) {
        download(path);
        const message = trans.__(
          '%1 cannot be shown, so it is downloaded.',
          PathExt.basename(path)
        );
        Notification.info(message, { autoClose: NOTIFICATION_MS });
        return;
      }
      // Code may have rewritten a file that is still open.
      viewers.find(({ context }) => context.localPath === path)?.content.reload();
      await commands.execute('docmanager:open', {
        path: `${DRIVE_NAME}:${path}`,
        factory: VIEWER_KINDS.includes(kind) ? VIEWER_NAME : (labViewer ?? 'Editor'),
        kernelPreference: { shouldStart: false, canStart: false }
      });
    });

    addFileCommand(CommandIDs.downloadAttachment, trans.__('Download Attachment'), async path => {
      // The browser would only show a failed download, without the reason.
      await client.preview(path);
      download(path);
    });

    addFileCommand(
      CommandIDs.openAttachmentToPrint,
      trans.__('Open Attachment to Print'),
      async path => {
        // The file route lets a page run no script and make no request.
        if (isBlankWithoutScripts(await (await client.text(path)).text())) {
          throw new Error(
            trans.__('Scripts draw this page, and they cannot run in a tab of its own.')
          );
        }
        window.open(client.fileUrl(path), '_blank', 'noopener');
      }
    );

    addFileCommand(CommandIDs.copyAttachmentPath, trans.__('Copy Attachment Path'), path => {
      Clipboard.copyToSystem(path);
      Notification.success(trans.__('Copied the path of %1.', PathExt.basename(path)), {
        autoClose: NOTIFICATION_MS
      });
    });

    const addressed = takeAttachmentFromAddress();
    if (addressed !== null) {
      void restored.then(() => commands.execute(CommandIDs.openAttachment, { path: addressed }));
    }
  }
};
