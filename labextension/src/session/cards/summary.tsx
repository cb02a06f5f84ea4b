import * as React from 'react';
import { useServices } from '../../components/context';
import { useLive } from '../../components/hooks';
import { More } from '../../components/more';
import { Problem } from '../../components/problem';
import { summaryModel } from '../../models/queries';
import { Html } from '../output';
import { Card } from './card';

/** What the runs wrote for the session's summary. If they wrote nothing, there is no card. */
export function SummaryCard({ sessionId }: { sessionId: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const model = useLive(React.useMemo(() => summaryModel(agent, sessionId), [agent, sessionId]));
  if (model.items.length === 0) {
    return <Problem model={model} />;
  }
  return (
    <Card title={trans.__('Summary')}>
      {model.items.map(({ run_id, description, html }) => (
        <section key={run_id} className="jp-ExecAgent-summarySection">
          {description && <div className="jp-ExecAgent-detail">{description}</div>}
          <Html html={html} />
        </section>
      ))}
      <Problem model={model} />
      {model.hasMore && <More onClick={() => model.showMore()}>{trans.__('Show more')}</More>}
    </Card>
  );
}
