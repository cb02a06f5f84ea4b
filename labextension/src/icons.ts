import type { RunStatus } from '@jupyter-exec-agent/wire';
import { LabIcon } from '@jupyterlab/ui-components';

/** The extension's icon: a terminal prompt with a spark. */
export const agentIcon = new LabIcon({
  name: 'jupyter-exec-agent:agent',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <g class="jp-icon3 jp-icon-selectable" fill="#616161">
      <path d="M4 5h7v2H4v13h15v-6h2v6a2 2 0 0 1-2 2H4a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2z"/>
      <path d="m7.4 9.6 4.1 4.1-4.1 4.1L6 16.4l2.7-2.7L6 11zM12 16h5v2h-5z"/>
      <path d="m18 .5 1.6 3.9L23.5 6l-3.9 1.6L18 11.5l-1.6-3.9L12.5 6l3.9-1.6z"/>
    </g>
  </svg>`
});

/** A page with a bar chart. */
export const reportIcon = new LabIcon({
  name: 'jupyter-exec-agent:report',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon3" fill="#616161" fill-rule="evenodd"
      d="M4 2h16v20H4zm2 2v16h12V4zm2 2h8v2H8zm0 8h2v4H8zm3-4h2v8h-2zm3 2h2v6h-2z"/>
  </svg>`
});

/** A line that branches. */
export const forkIcon = new LabIcon({
  name: 'jupyter-exec-agent:fork',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon3" fill="#616161"
      d="M7 2a3 3 0 0 1 1 5.8v5.1c.9-.6 1.9-.9 3-.9h2a3 3 0 0 0 3-3V7.8a3 3 0 1 1 2 0V9a5 5 0 0 1-5
      5h-2a3 3 0 0 0-2.9 2.2A3 3 0 1 1 6 16.2V7.8A3 3 0 0 1 7 2z"/>
  </svg>`
});

/** A plus above a minus. */
export const changesIcon = new LabIcon({
  name: 'jupyter-exec-agent:changes',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon3" fill="#616161" d="M11 3h2v5h5v2h-5v5h-2v-5H6V8h5zM6 19h12v2H6z"/>
  </svg>`
});

function statusIcon(name: RunStatus | 'restored', shapes: string): LabIcon {
  return new LabIcon({
    name: `jupyter-exec-agent:${name}`,
    svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="14" viewBox="0 0 16 16" fill="none"
      stroke="currentColor" stroke-width="1.75" stroke-linecap="round" stroke-linejoin="round"
      >${shapes}</svg>`
  });
}

const RING = '<circle cx="8" cy="8" r="6.25"/>';

/** An icon for each status. Each has its own shape, so that nobody has to tell colours apart. */
export const statusIcons: Record<RunStatus, LabIcon> = {
  queued: statusIcon('queued', '<circle cx="8" cy="8" r="6.25" stroke-dasharray="1 3.9"/>'),
  running: statusIcon('running', '<path d="M8 1.75A6.25 6.25 0 1 1 1.75 8"/>'),
  completed: statusIcon('completed', '<path d="m2.75 8.5 3.5 3.5 7-7.5"/>'),
  failed: statusIcon('failed', '<path d="m3.5 3.5 9 9m0-9-9 9"/>'),
  timeout: statusIcon('timeout', `${RING}<path d="M8 4.75V8l2.25 1.5"/>`),
  cancelled: statusIcon('cancelled', `${RING}<path d="m3.75 12.25 8.5-8.5"/>`)
};

/** An arrow that turns back, in the style of the statuses. */
export const restoredIcon = statusIcon(
  'restored',
  '<path d="M5.5 2.5 2 6l3.5 3.5M2 6h8a3.75 3.75 0 0 1 0 7.5H7"/>'
);
