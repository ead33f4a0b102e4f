// Steps that cost a promise only where something is really pending. As async functions, the layers between a request
// and its handler would make up a fifth of a call on stdio.
import type { Awaitable } from './json.ts';

/** Like `value.then(next)`. A value that is already there goes on at once. */
export function andThen<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return isPending(value) ? Promise.resolve(value).then(next) : next(value);
}

/** Like `work().catch(recover)`, for work that may as well return or throw at once. */
export function orElse<T>(work: () => Awaitable<T>, recover: (error: unknown) => Awaitable<T>): Awaitable<T> {
  try {
    const value = work();
    return isPending(value) ? Promise.resolve(value).catch(recover) : value;
  } catch (error) {
    return recover(error);
  }
}

/** Whatever `await` would wait for, which includes the queries of many database libraries. */
export function isPending<T>(value: Awaitable<T>): value is Promise<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === 'function';
}
