import type { Call } from '../protocol/call.ts';
import { TielineError } from '../protocol/errors.ts';
import type { Implementation } from '../protocol/features.ts';
import { isImplementation } from '../protocol/meta.ts';
import { checkKeys, checkType, checkWhole } from '../protocol/option-checks.ts';
import type { Backend } from '../store/backend.ts';
import { type CacheHint, checkCacheHint } from './cache-hint.ts';
import type { Limits } from './limits.ts';
import type { TaskSettings } from './tasks/settings.ts';

export interface ServerOptions extends Implementation {
  /** Tells a model how to use this server as a whole. */
  readonly instructions?: string;
  /** Gets every unexpected exception whole, while the client gets a masked error. Default: print it to stderr. */
  readonly onError?: (error: unknown, call?: Call) => void;
  readonly limits?: Partial<Limits>;
  /**
   * The keys of sealed state and sessions: random strings of 32 characters or more. The first seals and all open, which
   * allows rotation. Default: a generated key, which replicas share through the backend.
   */
  readonly secrets?: readonly string[];
  /** Where replicas share state and tasks. Default: this process's memory. See `tieline/redis`. */
  readonly backend?: Backend;
  /** Items in one page of a list. Default 1,000, since some clients read only the first page. */
  readonly pageSize?: number;
  /** The cache hint of lists. Default: stale at once, and public only where every caller gets the same list. */
  readonly cache?: CacheHint;
  /** False for a server that never announces a change, so that no client holds a stream open for it. Default true. */
  readonly changeNotices?: boolean;
  readonly tasks?: Partial<TaskSettings>;
}

export const INFO_KEYS = ['name', 'version', 'title', 'description', 'websiteUrl', 'icons'] as const;

const OPTION_KEYS = [
  ...INFO_KEYS,
  ...['instructions', 'onError', 'limits', 'secrets', 'backend', 'pageSize', 'cache', 'changeNotices', 'tasks'],
];

export function checkServerOptions(options: ServerOptions): void {
  if (!isImplementation(options))
    throw invalid("A server needs a name and a version, as in { name: 'shop', version: '1.0.0' }.");
  checkKeys(options, OPTION_KEYS);
  const { pageSize = 1, backend, cache, onError, changeNotices } = options;
  checkWhole('pageSize', pageSize, 1);
  checkType('function', { onError });
  checkType('boolean', { changeNotices });
  if (backend !== undefined && !backend?.store)
    throw invalid("`backend` must have a `store` and a `runner`, as does redis(url) from 'tieline/redis'.");
  checkCacheHint(cache);
}

function invalid(message: string): TielineError {
  return new TielineError('INVALID_OPTION', message);
}
