/** Reads the server's paged lists. */

import type { IPage, IPaging } from './tokens';

/** The most items that the server puts in one page. */
export const MAX_PAGE_SIZE = 500;

/** Read pages until there are `count` items, or the list ends. */
export async function readPages<T>(
  readPage: (paging: IPaging) => Promise<IPage<T>>,
  count = Infinity
): Promise<IPage<T>> {
  const items: T[] = [];
  let cursor: string | null = null;
  do {
    const limit = Math.min(count - items.length, MAX_PAGE_SIZE);
    const page: IPage<T> = await readPage({ limit, cursor: cursor ?? undefined });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor !== null && items.length < count);
  return { items, cursor };
}
