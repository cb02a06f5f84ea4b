/** The text that is shown for sessions, runs, durations and sizes. */

import type {
  ICheckpoint,
  IIsolation,
  ISession,
  IStatus,
  RunStatus,
  SessionState
} from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';

const MAX_STEM_LENGTH = 60;

export function sessionTitle(session: ISession): string {
  return session.name ?? session.session_id;
}

/** The session's name, as a file name that is safe on every system. */
export function fileStem(session: ISession): string {
  const stem = sessionTitle(session).replace(/[^\p{L}\p{N}_-]+/gu, '-');
  return stem.slice(0, MAX_STEM_LENGTH).replace(/^-+|-+$/g, '') || session.session_id;
}

/** The run's description, or else the first line of its code. */
export function runTitle(run: IStatus, trans: TranslationBundle): string {
  return run.description || run.first_line || trans.__('(no code)');
}

export function checkpointTitle(checkpoint: ICheckpoint, trans: TranslationBundle): string {
  return checkpoint.name ?? (checkpoint.automatic ? trans.__('Automatic') : trans.__('Unnamed'));
}

export function stateLabel(state: SessionState, trans: TranslationBundle): string {
  return {
    starting: trans.__('Starting'),
    idle: trans.__('Idle'),
    busy: trans.__('Busy'),
    stopped: trans.__('Stopped'),
    closed: trans.__('Closed')
  }[state];
}

export function statusLabel(status: RunStatus, trans: TranslationBundle): string {
  return {
    queued: trans.__('Queued'),
    running: trans.__('Running'),
    completed: trans.__('Completed'),
    failed: trans.__('Failed'),
    timeout: trans.__('Timed out'),
    cancelled: trans.__('Cancelled')
  }[status];
}

export function isolationLabel({ backend, network }: IIsolation, trans: TranslationBundle): string {
  if (backend === 'none') {
    return trans.__('not confined');
  }
  return network ? trans.__('%1, with network', backend) : backend;
}

/** As a stopwatch shows it: `0:07`, `12:03`, `1:02:03`. */
export function formatClock(ms: number): string {
  const totalSeconds = Math.max(0, Math.floor(ms / 1000));
  const hours = Math.floor(totalSeconds / 3600);
  const minutes = Math.floor(totalSeconds / 60) % 60;
  const seconds = totalSeconds % 60;
  const pad = (n: number) => String(n).padStart(2, '0');
  return hours > 0 ? `${hours}:${pad(minutes)}:${pad(seconds)}` : `${minutes}:${pad(seconds)}`;
}

/** `7 ms`, `1.2 s`, or from a minute on, `1:01`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) {
    return `${Math.round(ms)} ms`;
  }
  if (ms < 60_000) {
    // Rounded down, so that 59.99 s is not shown as 60.0 s.
    const seconds = Math.floor(ms / 100) / 10;
    return `${seconds.toFixed(1)} s`;
  }
  return formatClock(ms);
}

/** `1023 B`, `1.5 KiB`. */
export function formatBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  let size = bytes;
  let unit = 0;
  while (size >= 1024 && unit < units.length - 1) {
    size /= 1024;
    unit++;
  }
  const decimals = unit === 0 ? 0 : 1;
  return `${size.toFixed(decimals)} ${units[unit] ?? ''}`;
}

/** The local midnight that begins this date's day, or the day `offset` days later. */
export function startOfDay(date: Date, offset = 0): Date {
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + offset);
}

/** `14:03` for today, `30 Dec, 14:03` for another day, and the year too if it is another. */
export function formatWhen(date: Date, now: Date, locale?: string): string {
  const isToday = date.toDateString() === now.toDateString();
  return date.toLocaleString(locale, {
    year: date.getFullYear() === now.getFullYear() ? undefined : 'numeric',
    ...(isToday ? {} : { month: 'short', day: 'numeric' }),
    hour: 'numeric',
    minute: '2-digit'
  });
}
