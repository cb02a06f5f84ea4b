/** The entry point: the plugins that JupyterLab loads. */

import { accessPlugin } from './plugins/access';
import { actionsPlugin } from './plugins/actions';
import { attachmentsPlugin } from './plugins/attachments';
import { attentionPlugin } from './plugins/attention';
import { auditPlugin } from './plugins/audit';
import { changesPlugin } from './plugins/changes';
import { checkpointsPlugin } from './plugins/checkpoints';
import { connectionPlugin } from './plugins/connection';
import { consolePlugin } from './plugins/console';
import { demoPlugin } from './plugins/demo';
import { drawingPlugin } from './plugins/drawing';
import { jobsPlugin } from './plugins/jobs';
import { notebooksPlugin } from './plugins/notebooks';
import { recordPlugin } from './plugins/record';
import { sidebarPlugin } from './plugins/sidebar';
import { tasksPlugin } from './plugins/tasks';
import { tidyPlugin } from './plugins/tidy';
import { viewsPlugin } from './plugins/views';

export { CommandIDs } from './constants';
export { IExecAgent, ISessionViews } from './tokens';

export default [
  connectionPlugin,
  drawingPlugin,
  sidebarPlugin,
  demoPlugin,
  viewsPlugin,
  actionsPlugin,
  tidyPlugin,
  checkpointsPlugin,
  changesPlugin,
  accessPlugin,
  consolePlugin,
  auditPlugin,
  tasksPlugin,
  attachmentsPlugin,
  jobsPlugin,
  attentionPlugin,
  recordPlugin,
  notebooksPlugin
];
