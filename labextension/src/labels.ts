/** How sessions, runs and quantities are put into words. */

import type {
  IIsolation,
  ISession,
  IStatus,
  RunStatus,
  SessionState
} from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';

export function sessionTitle(session: ISession): string {
  return session.name ?? session.session_id;
}

/** The session's name, as a file name that is safe on every system. */
export function fileStem(session: ISession): string {
  const stem = sessionTitle(session).replace(/[^\p{L}\p{N}_-]+/gu, '-');
  return stem.slice(0, 60).replace(/^-+|-+$/g, '') || session.session_id;
}

export function runTitle(run: IStatus, trans: TranslationBundle): string {
  return run.description || run.first_line || trans.__('(no code)');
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
  const total = Math.max(0, Math.floor(ms / 1000));
  const [hours, minutes] = [Math.floor(total / 3600), Math.floor(total / 60) % 60];
  const pad = (n: number) => String(n).padStart(2, '0');
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(total % 60)}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) {
    return `${Math.round(ms)} ms`;
  }
  return ms < 60_000 ? `${(Math.floor(ms / 100) / 10).toFixed(1)} s` : formatClock(ms);
}

export function formatBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power] ?? ''}`;
}
