import { LRUCache } from 'lru-cache';
import type { Caller } from '../../protocol/call.ts';
import type { Awaitable } from '../../protocol/json.ts';

/** What a good token stands for. */
export interface Verified {
  readonly caller: Caller;
  /** When the token stops being good, in milliseconds since the epoch. */
  readonly expiresAt?: number;
}

const BOUNDS = { max: 10_000, maxSize: 16_000_000, sizeCalculation: (_: unknown, token: string) => token.length };

/**
 * Remembers good tokens for `keepMs`, so that a caller's next request costs one look-up. Requests that bring the same
 * new token at the same time share one verification.
 */
export function remembering(
  verify: (token: string) => Promise<Verified>,
  keepMs: number,
): (token: string) => Awaitable<Caller> {
  const seen = new LRUCache<string, Required<Verified>>(BOUNDS);
  const pending = new Map<string, Promise<Caller>>();

  async function learn(token: string): Promise<Caller> {
    const { caller, expiresAt = Number.POSITIVE_INFINITY } = await verify(token).finally(() => pending.delete(token));
    if (keepMs > 0) seen.set(token, { caller, expiresAt: Math.min(expiresAt, Date.now() + keepMs) });
    return caller;
  }

  return (token) => {
    const known = seen.get(token);
    if (known && known.expiresAt > Date.now()) return known.caller;
    const learning = pending.get(token) ?? learn(token);
    pending.set(token, learning);
    return learning;
  };
}
