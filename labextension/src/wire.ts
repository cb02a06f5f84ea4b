/** The server's replies, as far as Lab reads them. They mirror `jupyter_exec_agent.models`. */

import type { IOutput } from '@jupyterlab/nbformat';

export type SessionState = 'starting' | 'idle' | 'busy' | 'stopped' | 'closed';
export type RunStatus = 'queued' | 'running' | 'completed' | 'failed' | 'timeout' | 'cancelled';
export type Stream = 'stdout' | 'stderr';
export type ExportView = 'audit' | 'clean';
export type ExportFormat = 'ipynb' | 'html' | 'py' | 'zip';

export interface IInfo {
  enabled: boolean;
  /** The model that works on tasks, if one is set. */
  agent_model: string | null;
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
  /** Why it is still starting, or why it has stopped. */
  state_reason: string | null;
  isolation: IIsolation;
  notebook_path: string;
  run_count: number;
  active_run_id: string | null;
  created_at: string;
  last_activity: string;
  /** What its agent says that it is doing. */
  stated_state: string | null;
  mail_count: number;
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
  tool_call_count: number;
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

export interface IToolCall {
  name: string;
  duration_ms: number;
  sent_bytes: number;
  received_bytes: number;
  outcome: 'ok' | 'failed' | 'timeout' | 'refused' | 'cancelled';
}

export interface IMail {
  message_id: string;
  /** A session's id, or `user`. */
  sender: string;
  subject: string;
  body: string;
  sent_at: string;
}

export interface IVerification {
  verified: boolean;
  problems: { message: string; run_id: string | null }[];
  notes: string[];
  key: string | null;
  runs: number;
  attachments_checked: number;
}

export type ReplayOutcome = 'same' | 'differs' | 'fails' | 'skipped';

export interface IReplay extends Record<ReplayOutcome, number> {
  status: 'running' | 'completed' | 'failed' | 'cancelled';
  reproduced: boolean;
  total: number;
  done: number;
  cells: {
    cell: number;
    run_id: string;
    description: string;
    outcome: ReplayOutcome;
    detail: string;
  }[];
  notes: string[];
  error: { message: string; hint: string } | null;
}

/** Work that was handed to the server's own model, which writes, tests and fixes code. */
export interface ITask {
  runId: string;
  sessionId: string;
  status: 'running' | 'completed' | 'failed' | 'exhausted' | 'cancelled';
  task: string;
  activity: string;
  iteration: number;
  max_iterations: number;
  usage: { total_tokens: number; estimated: boolean };
  error: { message: string; hint: string } | null;
  result: { tests_passed: number; tests_failed: number; answer: string };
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
