import { ErrorCode } from '../protocol/errors.ts';
import { isObject, type JsonObject, quote } from '../protocol/json.ts';
import type { Params, Result } from '../protocol/json-rpc.ts';
import { type Kind, LISTS } from '../protocol/methods.ts';
import type { Warning } from './api.ts';
import { hasCode, invalidResponse } from './failures.ts';

const MAX_PAGES = 10_000;

/** The member that tells the items of a list apart. */
const KEYS = { tool: 'name', resource: 'uri', resourceTemplate: 'uriTemplate', prompt: 'name' } as const;

/** Every item of a list, once each, in the server's order. A server that has no such list has no items. */
export async function listAll(
  kind: Kind,
  fetchPage: (params: Params) => Promise<Result>,
  warn: (warning: Warning) => void,
): Promise<JsonObject[]> {
  const { method, member } = LISTS[kind];
  const key = KEYS[kind];
  const items = new Map<string, JsonObject>();
  const cursors = new Set<string>();
  let duplicate: string | undefined;

  for (let params: Params | undefined = {}; params; ) {
    const page: Result = await fetchPage(params).catch((error: unknown) => {
      if (cursors.size === 0 && hasCode(error, ErrorCode.MethodNotFound)) return {};
      throw error;
    });
    const listed = page[member] ?? [];
    if (!Array.isArray(listed)) throw invalidResponse(`The result of ${method} must have a list in "${member}".`);
    for (const item of listed as unknown[]) {
      if (!isObject(item) || typeof item[key] !== 'string')
        warn({ code: 'INVALID_ITEM', message: `An item of ${method} has no "${key}", and is left out.` });
      else if (items.has(item[key])) duplicate = item[key];
      else items.set(item[key], item);
    }

    const cursor = page.nextCursor;
    params = undefined;
    if (typeof cursor !== 'string') break;
    if (cursors.has(cursor))
      warn({ code: 'REPEATED_CURSOR', message: `${method} gave the cursor ${quote(cursor)} twice. Paging stopped.` });
    else if (cursors.add(cursor).size >= MAX_PAGES)
      warn({ code: 'TOO_MANY_PAGES', message: `${method} has more than ${MAX_PAGES} pages. The rest is left out.` });
    else params = { cursor };
  }

  if (duplicate !== undefined)
    warn({ code: 'DUPLICATE_ITEM', message: `${method} lists ${quote(duplicate)} twice. The first one is kept.` });
  return [...items.values()];
}
