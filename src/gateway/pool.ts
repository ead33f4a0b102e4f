import type { ConnectedClient } from '../client/client.ts';
import { backoffMs } from '../client/failures.ts';
import { onAbort } from '../client/signals.ts';
import { messageOf, TielineError } from '../protocol/errors.ts';
import type { Awaitable } from '../protocol/json.ts';
import { timerDelay, unref } from '../protocol/timers.ts';
import { ANYONE, type Audience } from './audience.ts';
import { Link } from './link.ts';

export interface PoolSettings {
  readonly maxConnections: number;
  readonly idleTimeoutMs: number;
  readonly waitTimeoutMs: number;
  connect(audience: Audience, signal: AbortSignal): Promise<ConnectedClient>;
  /** Readies a new link before its first user. */
  prepare(link: Link): Promise<void>;
  /** The audiences that listen for something, and so need a link although they send nothing. */
  listening(): readonly Audience[];
  warn(message: string): void;
}

interface Waiter {
  readonly audience: Audience;
  readonly runs: boolean;
  readonly since: number;
  resolve(link: Link): void;
  reject(error: unknown): void;
}

const MAX_WAITERS = 1000;
/** Most calls are over sooner than a process starts, so a call waits this long for its turn before the pool grows. */
const PATIENCE_MS = 200;
/** A call sits out a backoff this short. A longer one fails it at once. */
const SHORT_BACKOFF_MS = 1000;
/** After this long without a failure, the backoff starts afresh. */
const STEADY_MS = 10_000;

/** The connections to one upstream: opened on need, bounded, ended when idle, and opened again after a failure. */
export class Pool {
  readonly #settings: PoolSettings;
  /** Oldest first, and the first that is free is taken: calls that follow one another meet the same process. */
  readonly #links = new Set<Link>();
  readonly #waiters = new Set<Waiter>();
  /** One at a time for each owner, since a link that is about to open may serve all who wait. */
  readonly #opening = new Map<Audience['owner'], Promise<void>>();
  /** These still count towards the bound, since their processes are still there. */
  readonly #closing = new Set<Promise<void>>();
  #stop = new AbortController();
  #failure: { readonly error: unknown; readonly count: number; readonly retryAt: number } | undefined;
  /** Set by a failure, until a link is open again. */
  #down = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(settings: PoolSettings) {
    this.#settings = settings;
  }

  /** A link for one request. If `runs`, and the upstream could ask a question on it, it is that request's alone. */
  acquire(audience: Audience, runs: boolean, cancellation: { readonly signal: AbortSignal }): Awaitable<Link> {
    return this.#take(audience, runs) ?? this.#wait(audience, runs, cancellation.signal);
  }

  /** Takes the link with this id, if it is still open. */
  reacquire(id: string): Link | undefined {
    const link = [...this.#links].find((each) => each.id === id);
    if (link) link.users++;
    return link;
  }

  release(link: Link, runs: boolean): void {
    if (runs) link.leased = false;
    if (--link.users === 0) link.idleSince = Date.now();
    if (this.#waiters.size > 0 || link.retired || !this.#timer) this.#tend();
  }

  get links(): readonly Link[] {
    return [...this.#links];
  }

  /** Ends every link. A pool that is used again opens new ones, as a Server that is served again needs. */
  async close(): Promise<void> {
    const closed = new TielineError('CLOSED', 'The gateway is closing.');
    this.#stop.abort(closed);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const waiter of this.#waiters) waiter.reject(closed);
    for (const link of this.#links) this.#end(link);
    await Promise.all(this.#opening.values());
    await Promise.all(this.#closing);
  }

  /** Does whatever the state of the pool now calls for, and sets the one timer for the next time that it might. */
  #tend(): void {
    if (this.#stop.signal.aborted) return;
    const now = Date.now();
    const due = [this.#serveWaiters(now), this.#endIdle(now), this.#restart(now)];
    clearTimeout(this.#timer);
    // A link that is busy now is idle no sooner than `idleTimeoutMs` from now, so a release need not set the timer.
    const delay = timerDelay(Math.min(Math.min(...due) - now, this.#settings.idleTimeoutMs));
    const quiet = this.#links.size === 0 && due.every((time) => time === Number.POSITIVE_INFINITY);
    this.#timer = quiet ? undefined : setTimeout(() => this.#tend(), delay);
    if (this.#timer && this.#waiters.size === 0) unref(this.#timer);
  }

  #take(audience: Audience, runs: boolean): Link | undefined {
    for (const link of this.#links) {
      if (!link.serves(audience) || (runs && link.leased)) continue;
      link.users++;
      link.used ||= runs;
      link.leased ||= runs && link.hasSession && audience.askable;
      return link;
    }
    return undefined;
  }

  #wait(audience: Audience, runs: boolean, signal: AbortSignal): Promise<Link> {
    let waiter: Waiter;
    let unfollow: () => void;
    return new Promise<Link>((resolve, reject) => {
      if (this.#size === 0 && this.#stop.signal.aborted) this.#stop = new AbortController();
      this.#stop.signal.throwIfAborted();
      signal.throwIfAborted();
      if (this.#waiters.size >= MAX_WAITERS) throw busy(`${MAX_WAITERS} calls are waiting for it`);
      const leaving =
        <T>(settle: (outcome: T) => void) =>
        (outcome: T): void => {
          this.#waiters.delete(waiter);
          unfollow();
          settle(outcome);
        };
      waiter = { audience, runs, since: Date.now(), resolve: leaving(resolve), reject: leaving(reject) };
      unfollow = onAbort(signal, () => {
        waiter.reject(signal.reason);
        if (this.#waiters.size === 0) this.#tend();
      });
      this.#waiters.add(waiter);
      this.#tend();
    });
  }

  /** Like the next two, it returns when to look again. */
  #serveWaiters(now: number): number {
    const { waitTimeoutMs, maxConnections } = this.#settings;
    const retryAt = this.#failure?.retryAt ?? 0;
    let due = Number.POSITIVE_INFINITY;
    for (const waiter of this.#waiters) {
      const { audience, runs, since } = waiter;
      const link = this.#take(audience, runs);
      const takesTurns = this.#serving(audience);
      if (link) waiter.resolve(link);
      else if (now >= since + waitTimeoutMs)
        waiter.reject(busy(`none of its ${maxConnections} connections was free within ${waitTimeoutMs} ms`));
      else if (!takesTurns && retryAt - now > SHORT_BACKOFF_MS) waiter.reject(this.#failure?.error);
      else {
        // A caller with a connection of its own never gets a second.
        const patience = takesTurns ? (audience.owner === undefined ? PATIENCE_MS : waitTimeoutMs) : 0;
        const openAt = Math.max(since + patience, retryAt);
        if (now >= openAt) this.#open(audience);
        due = Math.min(due, now < openAt ? openAt : due, since + waitTimeoutMs);
      }
    }
    return due;
  }

  #endIdle(now: number): number {
    let due = Number.POSITIVE_INFINITY;
    for (const link of this.#links) {
      if (link.users > 0) continue;
      const endAt = link.retired ? now : Math.max(link.idleSince + this.#settings.idleTimeoutMs, link.neededUntil);
      if (endAt > now) due = Math.min(due, endAt);
      else if (link.retired || !this.#isLastEar(link)) this.#end(link);
    }
    return due;
  }

  #restart(now: number): number {
    // Calls come first, and the link that they get will do for listening too.
    if (this.#waiters.size > 0 || this.#opening.size > 0) return Number.POSITIVE_INFINITY;
    const wanted = [...this.#settings.listening(), ...(this.#down ? [ANYONE] : [])];
    const deaf = wanted.filter(({ owner }) => !this.links.some((link) => link.audience.owner === owner));
    const retryAt = this.#failure?.retryAt ?? 0;
    if (deaf.length > 0 && now < retryAt) return retryAt;
    // Listening alone never takes another's place.
    for (const audience of deaf) if (this.#size < this.#settings.maxConnections) this.#open(audience);
    return Number.POSITIVE_INFINITY;
  }

  #serving(audience: Audience): boolean {
    for (const link of this.#links) if (link.serves(audience)) return true;
    return false;
  }

  /** Whether ending it would leave a listener with no link to hear on. */
  #isLastEar(link: Link): boolean {
    const { owner } = link.audience;
    const others = this.links.some((other) => other !== link && other.audience.owner === owner);
    return !others && this.#settings.listening().some((audience) => audience.owner === owner);
  }

  get #size(): number {
    return this.#links.size + this.#opening.size + this.#closing.size;
  }

  /** Opens one link for the audience, or makes room so that a later call can. */
  #open(audience: Audience): void {
    if (this.#opening.has(audience.owner)) return;
    const idle = this.links.filter((link) => link.users === 0 && link.neededUntil <= Date.now());
    // The link that was opened only to meet the upstream goes first: some programs cannot run twice.
    const greeter = idle.find((link) => !link.used && link.audience === ANYONE && this.#links.size === 1);
    if (greeter) this.#end(greeter);
    if (this.#closing.size > 0 && this.#links.size === 0) return;
    if (this.#size >= this.#settings.maxConnections) {
      const [stalest] = idle.sort((a, b) => a.idleSince - b.idleSince);
      if (stalest && this.#closing.size === 0) this.#end(stalest);
      return;
    }
    const opened = this.#connect(audience)
      .catch((error: unknown) => {
        this.#failed(error);
        for (const waiter of this.#waiters)
          if (waiter.audience.key === audience.key && !this.#serving(audience)) waiter.reject(error);
      })
      .finally(() => {
        this.#opening.delete(audience.owner);
        this.#tend();
      });
    this.#opening.set(audience.owner, opened);
  }

  async #connect(audience: Audience): Promise<void> {
    const link = new Link(await this.#settings.connect(audience, this.#stop.signal), audience);
    await this.#settings.prepare(link);
    this.#links.add(link);
    this.#down = false;
    if (this.#stop.signal.aborted) return this.#end(link);
    void link.client.closed.then((reason) => {
      if (!this.#links.has(link)) return;
      this.#failed(reason);
      // Whatever the process started goes with it.
      this.#end(link);
    });
  }

  #failed(error: unknown): void {
    const { count: earlier = 0, retryAt = 0 } = this.#failure ?? {};
    // Processes that die together are one failure.
    if (this.#stop.signal.aborted || Date.now() < retryAt) return;
    const count = Date.now() > retryAt + STEADY_MS ? 0 : earlier + 1;
    const text = messageOf(error);
    if (count === 0 || text !== messageOf(this.#failure?.error)) this.#settings.warn(text);
    this.#failure = { error, count, retryAt: Date.now() + backoffMs(count) };
    this.#down = true;
  }

  #end(link: Link): void {
    this.#links.delete(link);
    const closing = link.client
      .close()
      .catch((error: unknown) => this.#settings.warn(messageOf(error)))
      .finally(() => {
        this.#closing.delete(closing);
        this.#tend();
      });
    this.#closing.add(closing);
  }
}

function busy(why: string): TielineError {
  return new TielineError('BUSY', `It is busy: ${why}. Try again, or raise \`maxConnections\`.`);
}
