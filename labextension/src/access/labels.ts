import type { AccessKind } from '@jupyter-exec-agent/wire';
import type { TranslationBundle } from '@jupyterlab/translation';

export function kindLabel(kind: AccessKind, trans: TranslationBundle): string {
  return {
    host: trans.__('Host'),
    package: trans.__('Package'),
    read: trans.__('Read'),
    write: trans.__('Write'),
    kernel: trans.__('Variables of')
  }[kind];
}

/** Such as `scipy 1.14.1, numpy 2.1.0`. */
export function formatVersions(installed: Record<string, string>): string {
  return Object.entries(installed)
    .map(([name, version]) => `${name} ${version}`)
    .join(', ');
}
