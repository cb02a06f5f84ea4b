import * as React from 'react';
import { formatWhen, startOfDay } from '../labels';

/** A time, with its date unless that is today's. */
export function When({ time }: { time: string }): React.ReactElement {
  const date = new Date(time);
  const [, update] = React.useReducer((count: number) => count + 1, 0);
  React.useEffect(() => {
    // At midnight, a time of today needs its date.
    const timer = setTimeout(update, startOfDay(new Date(), 1).getTime() - Date.now());
    return () => clearTimeout(timer);
  });
  return (
    <time dateTime={time} title={date.toLocaleString()}>
      {formatWhen(date, new Date())}
    </time>
  );
}
