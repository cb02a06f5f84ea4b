import type { TranslationBundle } from '@jupyterlab/translation';
import type { CommandRegistry } from '@lumino/commands';
import { createContext, useContext } from 'react';
import type { IExecAgent } from '../tokens';

/** What every view needs of the application. */
export interface IServices {
  agent: IExecAgent;
  commands: CommandRegistry;
  trans: TranslationBundle;
}

export const ServicesContext = createContext<IServices | null>(null);

/** Whether anybody can see this part of the tree. Where not, models and clocks rest. */
export const VisibleContext = createContext(false);

export function useServices(): IServices {
  const services = useContext(ServicesContext);
  if (!services) {
    throw new Error('This view must be rendered inside a LiveWidget.');
  }
  return services;
}
