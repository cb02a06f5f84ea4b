import { closeIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { IconButton } from '../../components/buttons';
import { useServices } from '../../components/context';

/**
 * A panel beside the timeline. It collapses, since in a narrow view it takes the timeline's room.
 */
export function Card(
  props: React.PropsWithChildren<{ title: string; onClose?: () => void }>
): React.ReactElement {
  const { title, onClose, children } = props;
  const { trans } = useServices();
  return (
    <details className="jp-ExecAgent-card" aria-label={title} open>
      <summary className="jp-ExecAgent-heading">{title}</summary>
      {onClose && (
        <IconButton icon={closeIcon} label={trans.__('Close %1', title)} onClick={onClose} />
      )}
      {children}
    </details>
  );
}

/** Lines of secondary text in a card. */
export function Notes({ notes }: { notes: string[] }): React.ReactElement {
  return (
    <>
      {notes.map((note, index) => (
        <p key={index} className="jp-ExecAgent-detail">
          {note}
        </p>
      ))}
    </>
  );
}
