import * as React from 'react';
import { isApiError } from '../errors';
import type { ILiveModel } from '../tokens';
import { TextButton } from './buttons';
import { useServices } from './context';
import { useSignalled } from './hooks';

function useIsBroken(): boolean {
  const { feed } = useServices().agent;
  return useSignalled(feed.connectionChanged, () => feed.isDisconnected);
}

/** Says that what is shown may be out of date. */
export function ConnectionBanner(): React.ReactElement | null {
  const { trans } = useServices();
  return useIsBroken() ? (
    <p className="jp-ExecAgent-notice" role="status">
      {trans.__('No connection to the server. Trying again…')}
    </p>
  ) : null;
}

/** Why a model could not load, unless the banner says it already. */
export function Problem({ model }: { model: ILiveModel }): React.ReactElement | null {
  const { trans } = useServices();
  return useIsBroken() || !model.error ? null : (
    <p className="jp-ExecAgent-notice jp-mod-error" role="alert">
      {isApiError(model.error, 'http_404')
        ? trans.__(
            'The server extension is not loaded. Restart Jupyter, and see its log if this stays.'
          )
        : model.error.message}{' '}
      <TextButton onClick={() => void model.refresh()}>{trans.__('Try again')}</TextButton>
    </p>
  );
}
