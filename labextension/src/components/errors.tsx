/** Tells the person when what is shown may be out of date. */

import * as React from 'react';
import { isApiError } from '../errors';
import type { ILiveModel } from '../tokens';
import { TextButton } from './buttons';
import { useServices } from './context';
import { useSignalValue } from './hooks';

function useIsDisconnected(): boolean {
  const { feed } = useServices().agent;
  return useSignalValue(feed.connectionChanged, () => feed.isBroken);
}

/** A banner that is shown while the event stream is disconnected. */
export function ConnectionBanner(): React.ReactElement | null {
  const { trans } = useServices();
  return useIsDisconnected() ? (
    <p className="jp-ExecAgent-notice" role="status">
      {trans.__('No connection to the server. Trying again…')}
    </p>
  ) : null;
}

/** Why a model could not load. It is hidden while `ConnectionBanner` gives the reason. */
export function LoadError({ model }: { model: ILiveModel }): React.ReactElement | null {
  const { trans } = useServices();
  const isDisconnected = useIsDisconnected();
  if (isDisconnected || !model.error) {
    return null;
  }
  const message = isApiError(model.error, 'http_404')
    ? trans.__(
        'The server extension is not loaded. Restart Jupyter, and check its log if that does not help.'
      )
    : model.error.message;
  return (
    <p className="jp-ExecAgent-notice jp-mod-error" role="alert">
      {message}{' '}
      <TextButton onClick={() => void model.refresh()}>{trans.__('Try again')}</TextButton>
    </p>
  );
}
