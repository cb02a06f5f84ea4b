import type { IInfo } from '@jupyter-exec-agent/wire';
import { Clipboard } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import { checkIcon, copyIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { IconButton } from '../components/buttons';
import { useServices } from '../components/context';
import { CommandIDs } from '../constants';
import { agentIcon } from '../icons';

/** What the sidebar shows without sessions. */
export function Welcome({ info }: { info: IInfo | null }): React.ReactElement {
  const { agent, commands, trans } = useServices();
  return (
    <div className="jp-ExecAgent-welcome jp-ExecAgent-scroller">
      <agentIcon.react className="jp-ExecAgent-emblem" />
      <h3>{trans.__('No agent has run code yet')}</h3>
      <p>{trans.__('When one does, you can watch it here, and step in.')}</p>
      {info?.enabled === false ? (
        <p className="jp-ExecAgent-notice">
          {trans.__(
            'Execution is off. To turn it on, start the server with %1.',
            '--ExecAgentApp.enabled=True'
          )}
        </p>
      ) : (
        <>
          <button
            className="jp-mod-styled jp-mod-accept"
            onClick={() => void commands.execute(CommandIDs.playDemo)}
          >
            {trans.__('Play the demo')}
          </button>
          <p className="jp-ExecAgent-hint">{trans.__('A script. It needs no model and no key.')}</p>
        </>
      )}
      <h3>{trans.__('Connect an agent')}</h3>
      <ConnectionHelp mcpUrl={agent.client.mcpUrl} trans={trans} />
    </div>
  );
}

/** How to connect an agent. It never shows the token, since screens get shared. */
export function ConnectionHelp(props: {
  mcpUrl: string;
  trans: TranslationBundle;
}): React.ReactElement {
  const { mcpUrl, trans } = props;
  return (
    <>
      <p>{trans.__('Give your MCP client this command:')}</p>
      <Snippet text="jupyter exec-agent mcp" trans={trans} />
      <p>{trans.__('Or this address, with your Jupyter token in a header:')}</p>
      <Snippet text={mcpUrl} trans={trans} />
      <Snippet text="Authorization: token …" trans={trans} />
    </>
  );
}

function Snippet({ text, trans }: { text: string; trans: TranslationBundle }): React.ReactElement {
  const [isCopied, setIsCopied] = React.useState(false);
  const copy = () => {
    Clipboard.copyToSystem(text);
    setIsCopied(true);
  };
  return (
    <div className="jp-ExecAgent-snippet">
      <code>{text}</code>
      <IconButton
        icon={isCopied ? checkIcon : copyIcon}
        label={isCopied ? trans.__('Copied') : trans.__('Copy %1', text)}
        onClick={copy}
        onBlur={() => setIsCopied(false)}
      />
    </div>
  );
}
