import type { IStatus } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { PagingButton } from '../components/buttons';
import { useServices } from '../components/context';
import { LoadError } from '../components/errors';
import { useLiveModel } from '../components/hooks';
import { formatBytes, formatDuration } from '../labels';
import { toolCallsModel } from '../models/queries';

/** The tools that a run called. Their arguments and results are never recorded. */
export function ToolCalls({ run }: { run: IStatus }): React.ReactElement {
  const { trans } = useServices();
  const [open, setOpen] = React.useState(false);
  return (
    <details
      className="jp-ExecAgent-toolCalls"
      onToggle={event => setOpen(event.currentTarget.open)}
    >
      <summary>{trans._n('%1 tool call', '%1 tool calls', run.tool_call_count)}</summary>
      {open && <Table runId={run.run_id} />}
    </details>
  );
}

function Table({ runId }: { runId: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const model = useLiveModel(React.useMemo(() => toolCallsModel(agent, runId), [agent, runId]));
  const outcomes = {
    ok: trans.__('OK'),
    failed: trans.__('Failed'),
    timeout: trans.__('Timed out'),
    refused: trans.__('Refused'),
    cancelled: trans.__('Cancelled')
  };
  return (
    <>
      <table>
        <thead>
          <tr>
            <th>{trans.__('Tool')}</th>
            <th>{trans.__('Outcome')}</th>
            <th>{trans.__('Time')}</th>
            <th>{trans.__('Sent')}</th>
            <th>{trans.__('Received')}</th>
          </tr>
        </thead>
        <tbody>
          {model.items.map((call, index) => (
            <tr key={index}>
              <td>{call.name}</td>
              <td className={call.outcome === 'ok' ? '' : 'jp-mod-error'}>
                {outcomes[call.outcome]}
              </td>
              <td>{formatDuration(call.duration_ms)}</td>
              <td>{formatBytes(call.sent_bytes)}</td>
              <td>{formatBytes(call.received_bytes)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <LoadError model={model} />
      {model.hasMore && (
        <PagingButton onClick={() => model.showMore()}>{trans.__('Show more')}</PagingButton>
      )}
    </>
  );
}
