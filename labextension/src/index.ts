/** The entry point: the plugins that JupyterLab loads. */

import { actionsPlugin } from './plugins/actions';
import { attachmentsPlugin } from './plugins/attachments';
import { auditPlugin } from './plugins/audit';
import { connectionPlugin } from './plugins/connection';
import { consolePlugin } from './plugins/console';
import { jobsPlugin } from './plugins/jobs';
import { recordPlugin } from './plugins/record';
import { sidebarPlugin } from './plugins/sidebar';
import { tasksPlugin } from './plugins/tasks';
import { viewsPlugin } from './plugins/views';

export { CommandIDs } from './constants';
export { IExecAgent, ISessionViews } from './tokens';

export default [
  connectionPlugin,
  sidebarPlugin,
  viewsPlugin,
  actionsPlugin,
  consolePlugin,
  auditPlugin,
  tasksPlugin,
  attachmentsPlugin,
  jobsPlugin,
  recordPlugin
];
