/** Describes and reads the arguments of commands. */

import type { CommandRegistry } from '@lumino/commands';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';

/** The description of a command's arguments, from their names and JSON types. */
export function describeArgs(
  types: Record<string, 'string' | 'number' | 'boolean' | 'array'>
): CommandRegistry.Description {
  const properties = Object.entries(types).map(([name, type]) => [name, { type }] as const);
  return { args: { type: 'object', properties: Object.fromEntries(properties) } };
}

/** The argument of this name, if it is a string. */
export function stringArg(args: ReadonlyPartialJSONObject, name: string): string | undefined {
  const value = args[name];
  return typeof value === 'string' ? value : undefined;
}
