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
  const days = [search.firstDay, search.lastDay];
  const [firstDay = '', lastDay = ''] = days.includes('') ? days : days.sort();
  const [after, before] = {
    any: [],
    today: [midnight(now, 0)],
    yesterday: [midnight(now, -1), midnight(now, 0)],
    week: [midnight(now, -6)],
    dates: [midnight(chosen(firstDay), 0), midnight(chosen(lastDay), 1)]
  }[search.period];
  return {
    query: search.words,
    status: search.status,
    created_after: after,
    created_before: before
  };
}

/** People type these without their stroke or ligature too, but Unicode does not decompose them. */
const PLAIN_LETTERS: Record<string, string> = { ł: 'l', ø: 'o', đ: 'd', ħ: 'h', æ: 'ae', œ: 'oe' };

/** Text without case and accents, as the server compares it. */
export function normalize(text: string): string {
  const folded = text.normalize('NFKD').replace(/\p{M}/gu, '').toUpperCase().toLowerCase();
  return folded.replace(/\P{ASCII}/gu, letter => PLAIN_LETTERS[letter] ?? letter);
}
