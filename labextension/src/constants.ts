/** The names by which JupyterLab knows our commands and strings. */

export const TRANSLATION_DOMAIN = 'jupyter_exec_agent';

/** Saved layouts, menus and people's keyboard shortcuts refer to these ids. */
export const CommandIDs = {
  showSidebar: 'exec-agent:show-sidebar',
  playDemo: 'exec-agent:play-demo',
  startTask: 'exec-agent:start-task',
  openSession: 'exec-agent:open-session',
  toggleVariables: 'exec-agent:toggle-variables',
  cancelRun: 'exec-agent:cancel-run',
  closeSession: 'exec-agent:close-session',
  openConsole: 'exec-agent:open-console',
  openNotebook: 'exec-agent:open-notebook',
  continueInNotebook: 'exec-agent:continue-in-notebook',
  exportSession: 'exec-agent:export-session',
  verifySession: 'exec-agent:verify-session',
  replaySession: 'exec-agent:replay-session',
  openAttachment: 'exec-agent:open-attachment',
  downloadAttachment: 'exec-agent:download-attachment',
  copyAttachmentPath: 'exec-agent:copy-attachment-path'
} as const;
