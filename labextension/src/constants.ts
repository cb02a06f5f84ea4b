/** The names by which JupyterLab knows our commands and strings. */

export const TRANSLATION_DOMAIN = 'jupyter_exec_agent';

/** Saved layouts, menus and people's keyboard shortcuts refer to these ids. */
export const CommandIDs = {
  showSidebar: 'exec-agent:show-sidebar',
  search: 'exec-agent:search',
  selectSessions: 'exec-agent:select-sessions',
  markAllSeen: 'exec-agent:mark-all-seen',
  showAccess: 'exec-agent:show-access',
  connectAgent: 'exec-agent:connect-agent',
  playDemo: 'exec-agent:play-demo',
  startTask: 'exec-agent:start-task',
  openSession: 'exec-agent:open-session',
  toggleVariables: 'exec-agent:toggle-variables',
  toggleCheckpoints: 'exec-agent:toggle-checkpoints',
  showChanges: 'exec-agent:show-changes',
  restoreSession: 'exec-agent:restore-session',
  forkSession: 'exec-agent:fork-session',
  cancelRun: 'exec-agent:cancel-run',
  closeSession: 'exec-agent:close-session',
  deleteSession: 'exec-agent:delete-session',
  openReport: 'exec-agent:open-report',
  openConsole: 'exec-agent:open-console',
  openNotebook: 'exec-agent:open-notebook',
  continueInNotebook: 'exec-agent:continue-in-notebook',
  exportSession: 'exec-agent:export-session',
  verifySession: 'exec-agent:verify-session',
  replaySession: 'exec-agent:replay-session',
  openAttachment: 'exec-agent:open-attachment',
  openAttachmentToPrint: 'exec-agent:open-attachment-to-print',
  downloadAttachment: 'exec-agent:download-attachment',
  copyAttachmentPath: 'exec-agent:copy-attachment-path'
} as const;
