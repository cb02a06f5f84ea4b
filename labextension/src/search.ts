/** What a person searches for, and the query that asks the server for it. */

import type { IRunQuery } from '@jupyter-exec-agent/wire';
import { startOfDay } from './labels';

export type Period = 'any' | 'today' | 'yesterday' | 'week' | 'dates';

/** The fields of the search form. */
export interface ISearch {
  words: string;
  /** Statuses, separated by commas. Empty for all. */
  status: string;
  period: Period;
  /** The first and the last day of the period `dates`, as `2026-01-31`. Either may be empty. */
  firstDay: string;
  lastDay: string;
}

export const NO_SEARCH: ISearch = {
  words: '',
  status: '',
  period: 'any',
  firstDay: '',
  lastDay: ''
};

/** Whether the search has a condition that only a run can meet, and no session. */
export function isForRunsOnly({ status, period }: ISearch): boolean {
  return status !== '' || period !== 'any';
}

export function isSearching(search: ISearch): boolean {
  return search.words.trim() !== '' || isForRunsOnly(search);
}

/** Days begin and end in the browser's time zone. */
export function toRunQuery(search: ISearch, now: Date): IRunQuery {
  const midnight = (day: Date, offset: number) =>
    Number.isNaN(day.getTime()) ? undefined : startOfDay(day, offset).toISOString();
  const chosen = (day: string) => new Date(`${day}T00:00`);
  const [after, before] = {
    any: [],
    today: [midnight(now, 0)],
    yesterday: [midnight(now, -1), midnight(now, 0)],
    week: [midnight(now, -6)],
    dates: [midnight(chosen(search.firstDay), 0), midnight(chosen(search.lastDay), 1)]
  }[search.period];
  return {
    query: search.words,
    status: search.status,
    created_after: after,
    created_before: before
  };
}

/** Text without case and accents, as the server compares it. */
export function normalize(text: string): string {
  return text.normalize('NFKD').replace(/\p{M}/gu, '').toUpperCase().toLowerCase();
}
