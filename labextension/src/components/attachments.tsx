import type { IAttachment } from '@jupyter-exec-agent/wire';
import { PathExt } from '@jupyterlab/coreutils';
import {
  copyIcon,
  downloadIcon,
  fileIcon,
  imageIcon,
  jsonIcon,
  type LabIcon,
  pdfIcon,
  spreadsheetIcon
} from '@jupyterlab/ui-components';
import * as React from 'react';
import { CommandIDs } from '../constants';
import { formatBytes } from '../labels';
import { IconButton } from './buttons';
import { useServices } from './context';

/** A thumbnail is the whole file, scaled by the browser, so a large image gets an icon instead. */
const MAX_THUMBNAIL_BYTES = 5 * 1024 * 1024;

const ICONS: [RegExp, LabIcon][] = [
  [/^image\//, imageIcon],
  [/csv|tab-separated|parquet/, spreadsheetIcon],
  [/json/, jsonIcon],
  [/pdf/, pdfIcon]
];

/** A run's attachments, each with a thumbnail and buttons to open, download or copy its path. */
export function Attachments(props: { items: readonly IAttachment[] }): React.ReactElement | null {
  const { trans } = useServices();
  return props.items.length === 0 ? null : (
    <ul className="jp-ExecAgent-attachments" aria-label={trans.__('Attachments')}>
      {props.items.map(attachment => (
        <Attachment key={attachment.path} attachment={attachment} />
      ))}
    </ul>
  );
}

function Attachment({ attachment }: { attachment: IAttachment }): React.ReactElement {
  const { commands, trans } = useServices();
  const { path, size_bytes: size, summary } = attachment;
  const name = PathExt.basename(path);
  const execute = (command: string) => () => void commands.execute(command, { path });
  return (
    <li className="jp-ExecAgent-attachment jp-ExecAgent-row">
      <button
        className="jp-ExecAgent-rowButton"
        aria-label={trans.__('Open %1', name)}
        title={`${name} (${formatBytes(size)})\n${summary}`}
        onClick={execute(CommandIDs.openAttachment)}
      >
        <Thumbnail key={attachment.sha256} attachment={attachment} />
        <span className="jp-ExecAgent-lines">
          <span className="jp-ExecAgent-title">{name}</span>
          <span className="jp-ExecAgent-detail">{summary || formatBytes(size)}</span>
        </span>
      </button>
      <span className="jp-ExecAgent-rowActions">
        <IconButton
          icon={downloadIcon}
          label={trans.__('Download %1', name)}
          onClick={execute(CommandIDs.downloadAttachment)}
        />
        <IconButton
          icon={copyIcon}
          label={trans.__('Copy the path of %1', name)}
          onClick={execute(CommandIDs.copyAttachmentPath)}
        />
      </span>
    </li>
  );
}

function Thumbnail({ attachment }: { attachment: IAttachment }): React.ReactElement {
  const { client } = useServices().agent;
  const [broken, setBroken] = React.useState(false);
  const { path, mime, size_bytes, sha256 } = attachment;
  const icon = ICONS.find(([pattern]) => pattern.test(mime))?.[1] ?? fileIcon;
  const showImage = mime.startsWith('image/') && size_bytes <= MAX_THUMBNAIL_BYTES && !broken;
  return (
    <span className="jp-ExecAgent-thumbnail">
      {showImage ? (
        <img
          // The hash keeps the browser from showing a cached older file.
          src={client.fileUrl(path, { v: sha256 })}
          alt=""
          loading="lazy"
          onError={() => setBroken(true)}
        />
      ) : (
        <icon.react tag={null} />
      )}
    </span>
  );
}
