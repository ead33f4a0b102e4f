import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { ANYONE } from './audience.ts';
import type { Link } from './link.ts';
import { Pool } from './pool.ts';

const asking = (key: string, owner?: string) => ({ owner, capabilities: {}, askable: true, key });
const AUDIENCES = [ANYONE, asking('forms'), asking('sampling'), asking('ada', 'ada'), asking('bob', 'bob')];

const step = fc.oneof(
  { weight: 4, arbitrary: fc.record({ acquire: fc.constantFrom(...AUDIENCES), runs: fc.boolean() }) },
  { weight: 3, arbitrary: fc.record({ release: fc.nat(), retire: fc.boolean() }) },
  fc.record({ kill: fc.nat() }),
  fc.record({ cancel: fc.nat() }),
  fc.record({ failNextStart: fc.constant(true) }),
  { weight: 3, arbitrary: fc.record({ wait: fc.constantFrom(1, 20, 250, 2000) }) },
);

afterEach(() => void vi.useRealTimers());

test('whatever happens, the bound holds, a link that can ask has one run, every wait ends and nothing is left', async () => {
  vi.useFakeTimers();
  const holds = fc.asyncProperty(
    fc.integer({ min: 1, max: 3 }),
    fc.array(step, { size: 'large', maxLength: 60 }),
    async (maxConnections, steps: any[]) => {
      const after = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
      const processes = new Set<{ die(reason: Error): void }>();
      const held: { link: Link; runs: boolean }[] = [];
      const waiting = new Set<AbortController>();
      let [most, failing, misplaced] = [0, false, false];

      async function connect(): Promise<any> {
        const process = { die(_: Error) {} };
        const closed = new Promise((resolve) => Object.assign(process, { die: resolve }));
        most = Math.max(most, processes.add(process).size);
        await after(10);
        if (!failing)
          return {
            protocolVersion: '2025-11-25',
            closed,
            close: () => after(10).then(() => processes.delete(process)),
          };
        failing = false;
        processes.delete(process);
        throw new Error('It did not start.');
      }
      const pool = new Pool({
        maxConnections,
        idleTimeoutMs: 1000,
        waitTimeoutMs: 5000,
        connect,
        prepare: async () => {},
        listening: () => [],
        warn() {},
      });

      async function acquire(audience, runs: boolean) {
        const cancellation = new AbortController();
        waiting.add(cancellation);
        const link = await Promise.resolve(pool.acquire(audience, runs, cancellation)).catch(() => undefined);
        waiting.delete(cancellation);
        if (!link) return;
        const shared = runs && audience.askable && held.some((other) => other.link === link && other.runs);
        misplaced ||= shared || link.audience !== audience;
        held.push({ link, runs });
      }
      function release(index: number, retire = false) {
        for (const { link, runs } of held.splice(index % held.length, 1)) {
          link.retired ||= retire;
          pool.release(link, runs);
        }
      }

      for (const each of steps) {
        if (each.acquire) void acquire(each.acquire, each.runs);
        if ('release' in each) release(each.release, each.retire);
        if ('kill' in each) [...processes][each.kill % processes.size]?.die(new Error('It died.'));
        if ('cancel' in each) [...waiting][each.cancel % waiting.size]?.abort();
        failing ||= each.failNextStart;
        await vi.advanceTimersByTimeAsync(each.wait ?? 0);
      }
      await vi.advanceTimersByTimeAsync(6000);
      while (held.length > 0) release(0);
      await vi.advanceTimersByTimeAsync(120_000);
      expect(most).toBeLessThanOrEqual(maxConnections);
      expect([misplaced, waiting.size, processes.size, vi.getTimerCount()]).toEqual([false, 0, 0, 0]);
    },
  );
  await fc.assert(holds, { seed: 7, numRuns: 300 });
});
