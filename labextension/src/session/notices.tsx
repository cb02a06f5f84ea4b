import type { IRun } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { useServices } from '../components/context';
import { RestoreOffer } from './restorable';

/** The notices that explain what a person sees. The others tell the agent what to do next. */
const FOR_PEOPLE = new Set([
  'artifact_limit',
  'attachment_failed',
  'attachment_skipped',
  'changes_not_tracked',
  'exited',
  'font_substituted',
  'fresh_kernel',
  'host_unreachable',
  'log_limit',
  'missing_glyphs',
  'output_lost',
  'output_missed',
  'record_incomplete',
  'sandbox_denied',
  'summary_link',
  'timeout_clamped',
  'waiting_for_kernel'
]);

export function isForPeople({ code }: { code: string }): boolean {
  return FOR_PEOPLE.has(code);
}

/** What a person should know about a run, beside its output. */
export function Notices({ run }: { run: IRun }): React.ReactNode {
  const { trans } = useServices();
  const messages = run.notices.filter(isForPeople).map(it => it.message);
  if (run.state_lost) {
    messages.push(trans.__('The interpreter did not survive this run. Its variables are gone.'));
  }
  return (
    <>
      {messages.map((message, index) => (
        <p key={index} className="jp-ExecAgent-notice" role="note">
          {message}
        </p>
      ))}
      {run.notices.some(({ code }) => code === 'restorable') && <RestoreOffer run={run} />}
    </>
  );
}
