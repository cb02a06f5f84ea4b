import type { TranslationBundle } from '@jupyterlab/translation';
import type { CommandRegistry } from '@lumino/commands';
import { createContext, useContext } from 'react';
import type { IExecAgent } from '../tokens';

/** The parts of the application that every view needs. */
export interface IServices {
  agent: IExecAgent;
  commands: CommandRegistry;
  trans: TranslationBundle;
}

/** Provided by `LiveWidget`. Read it with `useServices`. */
export const ServicesContext = createContext<IServices | null>(null);

/** Whether a person can see this part of the tree. If not, its models and clocks are paused. */
export const VisibleContext = createContext(false);

export function useServices(): IServices {
  const services = useContext(ServicesContext);
  if (!services) {
    throw new Error('This view must be rendered inside a LiveWidget.');
  }
  return services;
}
