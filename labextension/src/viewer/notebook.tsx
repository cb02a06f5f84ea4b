import type { INotebookContent, IOutput } from '@jupyterlab/nbformat';
import { PathExt } from '@jupyterlab/coreutils';
import { MimeModel, OutputModel } from '@jupyterlab/rendermime';
import * as React from 'react';
import { useServices } from '../components/context';
import { Drawn } from '../components/drawn';
import { useRequest } from '../components/hooks';
import { describeFileError } from '../errors';

/** A notebook that code wrote. Lab's own view of it would load whatever its cells name. */
export function NotebookPreview({ path }: { path: string }): React.ReactNode {
  const { agent, trans } = useServices();
  const { value: parts, error } = useRequest(
    React.useCallback(async () => {
      const { cells } = (await (await agent.client.text(path)).json()) as INotebookContent;
      return cells.flatMap(({ cell_type: type, source, outputs = [] }) => [
        {
          isCode: type === 'code',
          model: new MimeModel({
            data: { [type === 'markdown' ? 'text/markdown' : 'text/plain']: source }
          })
        },
        ...(outputs as IOutput[]).map(value => ({
          isCode: false,
          model: new OutputModel({ value })
        }))
      ]);
    }, [agent, path])
  );
  if (error) {
    return <p className="jp-ExecAgent-notice">{describeFileError(error, path, trans)}</p>;
  }
  return (
    <div className="jp-ExecAgent-notebook">
      {parts?.map(({ isCode, model }, index) => (
        <Drawn
          key={index}
          model={model}
          folder={PathExt.dirname(path)}
          outputType={isCode ? 'code' : undefined}
        />
      ))}
    </div>
  );
}
