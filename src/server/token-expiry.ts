import type { Caller } from '../protocol/call.ts';
import { timerDelay } from '../protocol/timers.ts';

/** Calls `end` when the caller's token expires, so that no stream outlasts it. Returns the function that calls this off. */
export function onTokenExpiry(caller: Caller | undefined, end: () => void): () => void {
  const exp = caller?.claims.exp;
  // A token that was accepted just past its time, as clocks allow, must not set off a storm of reconnections.
  const timer =
    typeof exp === 'number' ? setTimeout(end, timerDelay(Math.max(exp * 1000 - Date.now(), 1000))) : undefined;
  return () => clearTimeout(timer);
}
