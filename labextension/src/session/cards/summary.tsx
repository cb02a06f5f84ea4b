import * as React from 'react';
import { PagingButton } from '../../components/buttons';
import { useServices } from '../../components/context';
import { LoadError } from '../../components/errors';
import { useLiveModel } from '../../components/hooks';
import { summaryModel } from '../../models/queries';
import { Html } from '../output';
import { Card } from './card';

/** What the runs wrote for the session's summary. If they wrote nothing, there is no card. */
export function SummaryCard({ sessionId }: { sessionId: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const model = useLiveModel(
    React.useMemo(() => summaryModel(agent, sessionId), [agent, sessionId])
  );
  if (model.items.length === 0) {
    return <LoadError model={model} />;
  }
  return (
    <Card title={trans.__('Summary')}>
      {model.items.map(({ run_id, description, html }) => (
        <section key={run_id} className="jp-ExecAgent-summarySection">
          {description && <div className="jp-ExecAgent-detail">{description}</div>}
          <Html html={html} />
        </section>
      ))}
      <LoadError model={model} />
      {model.hasMore && (
        <PagingButton onClick={() => model.showMore()}>{trans.__('Show more')}</PagingButton>
      )}
    </Card>
  );
}
