/** The server's replies, as far as Lab reads them. They mirror `jupyter_exec_agent.models`. */

import type { IOutput } from '@jupyterlab/nbformat';

export type SessionState = 'starting' | 'idle' | 'busy' | 'stopped' | 'closed';
export type RunStatus = 'queued' | 'running' | 'completed' | 'failed' | 'timeout' | 'cancelled';
export type Stream = 'stdout' | 'stderr';
export type ExportView = 'audit' | 'clean';
export type ExportFormat = 'ipynb' | 'html' | 'py' | 'zip';

export interface IInfo {
  enabled: boolean;
  /** The workspace from the server's root. Null if it lies elsewhere. */
  workspace_path: string | null;
}

export interface IIsolation {
  backend: 'bubblewrap' | 'landlock' | 'none';
  network: boolean;
  description: string;
}

export interface ISession {
  session_id: string;
  name: string | null;
  language: string;
  kernel_id: string | null;
  state: SessionState;
  isolation: IIsolation;
  notebook_path: string;
  run_count: number;
  active_run_id: string | null;
  created_at: string;
  last_activity: string;
}

export interface IStatus {
  run_id: string;
  session_id: string;
  status: RunStatus;
  terminal: boolean;
  background: boolean;
  description: string | null;
  first_line: string;
  language: string;
  actor: 'agent' | 'human';
  created_at: string;
  started_at: string | null;
  duration_ms: number | null;
  last_line: string;
  attachment_count: number;
}

export interface IRun extends IStatus {
  error: { type: string; message: string } | null;
  notices: { code: string; message: string }[];
  state_lost: boolean;
}

export interface IAttachment {
  path: string;
  mime: string;
  size_bytes: number;
  sha256: string;
  summary: string;
}

export interface IRunOutputs {
  code: string;
  outputs: IOutput[];
  attachments: IAttachment[];
  summary_html: string | null;
}

export interface ILogPage {
  text: string;
  start_line: number;
  end_line: number;
  total_lines: number;
  next_line: number | null;
  next_offset: number | null;
}

export interface IVariable {
  name: string;
  type: string;
  shape: number[] | null;
  size: number | null;
  preview: string;
}

export interface ISummarySection {
  run_id: string;
  description: string | null;
  html: string;
}

/** An event. It holds ids only, since every subscriber of the server receives it. */
export interface IChange {
  session_id: string;
  state: SessionState | 'deleted';
  /** The runs that were created, changed status or have new output. */
  run_ids: string[];
  /** Those of them that are jobs and changed status, or have just become jobs. */
  job_ids: string[];
}
