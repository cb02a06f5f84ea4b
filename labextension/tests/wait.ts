/** Waits on models. */

import type { ILiveModel } from '../src/tokens';

/** Resolves once the model has next changed. */
export function nextChange(model: ILiveModel): Promise<void> {
  return new Promise(resolve => model.changed.connect(() => resolve()));
}

/** Start watching the model, and return it once it has loaded. */
export async function watchAndLoad<T extends ILiveModel>(model: T): Promise<T> {
  model.watch();
  await nextChange(model);
  return model;
}
