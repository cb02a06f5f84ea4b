import type { IAttentionItem } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { describeAttention, showAttention } from '../attention';
import { PagingButton, TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { useLiveModel } from '../components/hooks';
import { When } from '../components/when';
import { CommandIDs } from '../constants';

const INITIAL_COUNT = 3;

/** What waits for the person. It is hidden while nothing does. */
export function Attention(): React.ReactElement | null {
  const { agent, commands, trans } = useServices();
  const { items, total } = useLiveModel(agent.attention);
  const [count, setCount] = React.useState(INITIAL_COUNT);
  // Jobs can be many, and must not push a question out of sight.
  const rank = (item: IAttentionItem) => Number(describeAttention(item, trans).needsAnswer);
  const shown = items.toSorted((a, b) => rank(b) - rank(a)).slice(0, count);
  const markAllSeen = (event: React.MouseEvent) => {
    // This button is about to disappear, so move the keyboard focus to its container.
    event.currentTarget.closest<HTMLElement>('[tabindex]')?.focus();
    void commands.execute(CommandIDs.markAllSeen);
  };
  return total === 0 ? null : (
    <section className="jp-ExecAgent-attention">
      <header className="jp-ExecAgent-groupHeader">
        <h3>{trans.__('Waiting for you (%1)', total)}</h3>
        <TextButton onClick={markAllSeen}>{trans.__('Mark all seen')}</TextButton>
      </header>
      <ul aria-label={trans.__('Waiting for you')}>
        {shown.map(item => (
          <Item key={item.item_id} item={item} />
        ))}
      </ul>
      {items.length > count && (
        <PagingButton onClick={() => setCount(count * 4)}>{trans.__('Show more')}</PagingButton>
      )}
    </section>
  );
}

function Item({ item }: { item: IAttentionItem }): React.ReactElement {
  const { commands, trans } = useServices();
  const { heading, type } = describeAttention(item, trans);
  return (
    <li className="jp-ExecAgent-row" data-type={type}>
      <button className="jp-ExecAgent-rowButton" onClick={() => void showAttention(item, commands)}>
        <span className="jp-ExecAgent-lines">
          <span className="jp-ExecAgent-title jp-mod-description" title={item.title}>
            {item.title}
          </span>
          <span className="jp-ExecAgent-facts jp-mod-wrap">
            <span>{heading}</span>
            <When time={item.created_at} />
          </span>
        </span>
      </button>
    </li>
  );
}
