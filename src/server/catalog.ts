import { decode, encodeURL } from 'js-base64';
import { andThen } from '../protocol/awaitable.ts';
import type { Call } from '../protocol/call.ts';
import { ErrorCode, invalidParams, ProtocolError } from '../protocol/errors.ts';
import { type Awaitable, quote } from '../protocol/json.ts';
import type { Result } from '../protocol/json-rpc.ts';
import { type Kind, LISTS } from '../protocol/methods.ts';
import type { CacheHint } from './cache-hint.ts';
import { Registry } from './registry.ts';
import { resourceNotFound } from './resource.ts';
import type { ServerCall } from './server-call.ts';
import type { Source, Target } from './source.ts';

/** All of a server's Sources as one. The one rule of visibility is here. Of two items with one name, the first counts. */
export class Catalog {
  readonly registry = new Registry();
  readonly sources: Source[] = [this.registry];
  readonly #pageSize: number;
  readonly #cache: CacheHint;

  constructor(pageSize: number, cache: CacheHint) {
    this.#pageSize = pageSize;
    this.#cache = cache;
  }

  offers(kind: Kind): boolean {
    return this.sources.some((source) => source.kinds.includes(kind));
  }

  /** Stays synchronous for as long as the Sources do. */
  resolve(kind: Kind, name: string, call: ServerCall, from = 0): Awaitable<Target | undefined> {
    const source = this.sources[from];
    if (!source) return undefined;
    const supplies = source.kinds.includes(kind) || (kind === 'resource' && source.kinds.includes('resourceTemplate'));
    return andThen(supplies ? source.resolve(kind, name, call) : undefined, (target) =>
      target && isVisible(target, call) ? target : this.resolve(kind, name, call, from + 1),
    );
  }

  /** Answers a list request with one page. */
  async page(kind: Kind, call: ServerCall): Promise<Result> {
    const supplying = this.sources.filter((source) => source.kinds.includes(kind));
    const all = (await Promise.all(supplying.map((source) => source.list(kind, call)))).flat();
    const names = new Set<string>();
    const targets = all.filter(
      (target) => isVisible(target, call) && !names.has(target.name) && names.add(target.name),
    );

    const start = startOf(call.params.cursor, targets);
    const end = start + this.#pageSize;
    const next = targets[end];
    const personal = all.some((target) => target.visible);
    const sameForAll = !call.caller && supplying.every((source) => source === this.registry);
    return {
      [LISTS[kind].member]: targets.slice(start, end).map((target) => target.definition),
      nextCursor: next && encodeURL(`${end}:${next.name}`),
      ttlMs: this.#cache.ttlMs ?? 0,
      cacheScope: personal ? 'private' : (this.#cache.scope ?? (sameForAll ? 'public' : 'private')),
    };
  }
}

function isVisible(target: Target, call: Call): boolean {
  // Strictly true, so that a rule that is async by mistake hides instead of showing.
  return target.visible === undefined || target.visible(call.caller) === true;
}

/** A cursor names the next item, so that a list that changes between pages loses none. Its position is the fallback. */
function startOf(cursor: unknown, targets: readonly Target[]): number {
  if (cursor === undefined || cursor === null) return 0;
  const [, position, name] =
    (typeof cursor === 'string' &&
      /^[\w-]+$/.test(cursor) &&
      cursor.length % 4 !== 1 &&
      /^(\d{1,9}):(.*)$/s.exec(decode(cursor))) ||
    [];
  if (position === undefined)
    throw invalidParams('The cursor is not one that this server gave. Leave it out to start again.');
  const index = targets.findIndex((target) => target.name === name);
  return index === -1 ? Number(position) : index;
}

/** Throws unless the target exists and the caller may use it. */
export function authorize(
  target: Target | undefined,
  kind: Kind,
  name: string,
  { caller, http }: Call,
): asserts target is Target {
  if (!target) {
    throw kind === 'resource'
      ? resourceNotFound(name)
      : invalidParams(`There is no ${kind} ${quote(name)}. See ${LISTS[kind].method}.`);
  }
  const { scopes } = target;
  // With no network between them, the user who started the server is its caller.
  if (!scopes || (!caller && !http) || scopes.every((scope) => caller?.scopes.includes(scope))) return;
  const fix = caller
    ? 'Sign in again, and ask for them.'
    : 'This server signs nobody in: its operator must set `auth`.';
  throw new ProtocolError(
    ErrorCode.Forbidden,
    `${quote(name)} needs the scopes ${scopes.join(', ')}. ${fix}`,
    { scopes },
    { status: 403 },
  );
}
