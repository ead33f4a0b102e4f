import { TielineError } from '../protocol/errors.ts';
import type { SetOptions, Store } from './store.ts';

interface Entry {
  readonly value: string;
  readonly expiresAt: number;
  readonly kind?: Kind;
}

/** The values that are evictable under one name. */
interface Kind {
  /** Oldest first. */
  readonly keys: Set<string>;
  bytes: number;
}

/** What an entry costs beyond its text, roughly. */
const ENTRY_BYTES = 250;
const SWEEP_EVERY_MS = 10_000;

/** The Store of a single process. When it is full it drops evictable values, and then refuses to write. */
export class MemoryStore implements Store {
  readonly #entries = new Map<string, Entry>();
  readonly #kinds = new Map<string, Kind>();
  readonly #listeners = new Map<string, Set<(message: string) => void>>();
  readonly #maxBytes: number;
  #bytes = 0;
  #sweptAt = Date.now();

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  async get(key: string): Promise<string | undefined> {
    return this.#live(key)?.value;
  }

  async set(key: string, value: string, { ttlMs, ifValue, evictableAs }: SetOptions): Promise<boolean> {
    if (ifValue !== undefined && ifValue !== (this.#live(key)?.value ?? null)) return false;
    if (evictableAs && !this.#kinds.has(evictableAs)) this.#kinds.set(evictableAs, { keys: new Set(), bytes: 0 });
    this.#write(key, { value, expiresAt: Date.now() + ttlMs, kind: this.#kinds.get(evictableAs ?? '') });
    return true;
  }

  async delete(key: string): Promise<void> {
    this.#replace(key, undefined);
  }

  async increment(key: string, ttlMs: number): Promise<number> {
    const entry = this.#live(key);
    const count = Number(entry?.value ?? 0) + 1;
    this.#write(key, { value: String(count), expiresAt: entry?.expiresAt ?? Date.now() + ttlMs });
    return count;
  }

  async publish(channel: string, message: string): Promise<void> {
    for (const listener of [...(this.#listeners.get(channel) ?? [])]) listener(message);
  }

  async subscribe(channel: string, listener: (message: string) => void): Promise<() => void> {
    const listeners = this.#listeners.get(channel) ?? new Set();
    // A wrapper, so that one function can subscribe twice.
    const subscription = (message: string): void => listener(message);
    this.#listeners.set(channel, listeners.add(subscription));
    return () => {
      if (listeners.delete(subscription) && listeners.size === 0) this.#listeners.delete(channel);
    };
  }

  #live(key: string): Entry | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expiresAt > Date.now() ? entry : undefined;
  }

  #write(key: string, entry: Entry): void {
    this.#sweep();
    const size = sizeOf(key, entry);
    if (this.#bytes - sizeOf(key, this.#entries.get(key)) + size > this.#maxBytes) this.#makeRoom(key, size);
    this.#replace(key, entry);
  }

  /** A key that stays is not deleted and added again: in a large Map or Set, V8 gets slower each time that is done. */
  #replace(key: string, entry: Entry | undefined): void {
    const old = this.#entries.get(key);
    if (entry) this.#entries.set(key, entry);
    else this.#entries.delete(key);
    this.#bytes += sizeOf(key, entry) - sizeOf(key, old);
    if (old?.kind) old.kind.bytes -= sizeOf(key, old);
    if (entry?.kind) entry.kind.bytes += sizeOf(key, entry);
    if (old?.kind !== entry?.kind) old?.kind?.keys.delete(key);
    entry?.kind?.keys.add(key);
  }

  /** Frees a tenth of the store more than is needed, so that the next writes find room. */
  #makeRoom(key: string, size: number): void {
    const kinds = [...this.#kinds.values()].sort((one, other) => other.bytes - one.bytes);
    const replaced = this.#entries.get(key);
    const spare = kinds.reduce((sum, { bytes }) => sum + bytes, replaced?.kind ? 0 : sizeOf(key, replaced));
    if (this.#bytes - spare + size > this.#maxBytes) {
      throw new TielineError(
        'STORE_UNAVAILABLE',
        `The memory store is full, at ${this.#maxBytes} bytes. Raise \`limits.storeBytes\`, or use Redis.`,
      );
    }
    for (const { keys } of kinds) {
      for (const oldest of keys) {
        if (this.#bytes + size <= this.#maxBytes * 0.9) return;
        this.#replace(oldest, undefined);
      }
    }
  }

  /** Writes pay for sweeping, so an idle store holds no timer. */
  #sweep(): void {
    const now = Date.now();
    if (now - this.#sweptAt < SWEEP_EVERY_MS) return;
    this.#sweptAt = now;
    for (const [key, { expiresAt }] of this.#entries) {
      if (expiresAt <= now) this.#replace(key, undefined);
    }
  }
}

function sizeOf(key: string, entry: Entry | undefined): number {
  return entry ? key.length + entry.value.length + ENTRY_BYTES : 0;
}
