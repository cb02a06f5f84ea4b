import type { IRunOutputs } from '@jupyter-exec-agent/wire';
import type { IOutput } from '@jupyterlab/nbformat';
import { OutputModel } from '@jupyterlab/rendermime';
import { JSONExt } from '@lumino/coreutils';
import * as React from 'react';
import { Drawn, DrawnFile } from '../components/drawn';

/** A run's outputs. The server says which of them to draw from a file, or to leave out. */
export function Outputs(props: Pick<IRunOutputs, 'outputs' | 'views'>): React.ReactNode {
  return props.outputs.map((output, index) => {
    const view = props.views.find(it => it.index === index);
    if (!view) {
      return <Output key={index} output={output} />;
    }
    const file = view.attachment;
    return file && <DrawnFile key={`${index} ${file.sha256}`} path={file.path} />;
  });
}

const Output = React.memo(
  function Output({ output }: { output: IOutput }) {
    const model = React.useMemo(() => new OutputModel({ value: output, trusted: false }), [output]);
    return <Drawn model={model} outputType={output.output_type} />;
  },
  (a, b) => JSONExt.deepEqual(a.output, b.output)
);

/** A summary's HTML. It is sanitized here, even though the server already has. */
export function Html({ html }: { html: string }): React.ReactElement {
  return (
    <Output output={{ output_type: 'display_data', data: { 'text/html': html }, metadata: {} }} />
  );
}
