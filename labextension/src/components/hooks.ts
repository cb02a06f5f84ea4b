import type { ISignal } from '@lumino/signaling';
import { useCallback, useContext, useEffect, useState, useSyncExternalStore } from 'react';
import type { ILiveModel } from '../tokens';
import { VisibleContext } from './context';

/** A value that is read again whenever the signal is emitted. */
export function useSignalValue<T>(signal: ISignal<unknown, unknown>, read: () => T): T {
  const subscribe = useCallback(
    (onChange: () => void) => {
      signal.connect(onChange);
      return () => signal.disconnect(onChange);
    },
    [signal]
  );
  return useSyncExternalStore(subscribe, read);
}

/** Render again when the model changes, and keep it current while the view is visible. */
export function useLiveModel<T extends ILiveModel>(model: T): T {
  const visible = useContext(VisibleContext);
  useEffect(() => (visible ? model.watch() : undefined), [model, visible]);
  useSignalValue(model.changed, () => model.revision);
  return model;
}

/** The outcome of a request, which is made again when it changes. Until then, the last one's. */
export function useRequest<T>(request: () => Promise<T>): { value?: T; error?: unknown } {
  const [outcome, setOutcome] = useState<{ value?: T; error?: unknown }>({});
  useEffect(() => {
    let isLatest = true;
    request().then(
      value => isLatest && setOutcome({ value }),
      (error: unknown) => isLatest && setOutcome(({ value }) => ({ value, error }))
    );
    return () => {
      isLatest = false;
    };
  }, [request]);
  return outcome;
}
