// The sample is all that Redis held of one task that was waiting for a worker, as the commands that put it back.
import { redis } from 'tieline/redis';
import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { memory } from '../../src/store/memory.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { archive, readSample, SECRETS } from './archive.ts';

const sample = readSample('queue-1.json');

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'], now: sample.recordedAt, shouldAdvanceTime: true }));
afterEach(() => void vi.useRealTimers());

/** It does not poll the task, which would give it a new job. */
async function expectToRun(backend) {
  const { steps, close } = archive('new', { backend, secrets: SECRETS });
  onTestFinished(close);
  await expect.poll(() => steps).toHaveLength(1);
}

it("a job's name of format 1 leads a worker to its task", async () => {
  const [, key, task] = sample.redis.find(([, key]) => key.includes(':task:'));
  const job = sample.redis.find(([, key]) => key.includes(':job-'));
  const backend = memory();
  await backend.store.set(key.replace('tieline:store:', ''), task, { ttlMs: 60_000 });
  await backend.runner.enqueue('archive', job[job.indexOf('name') + 1]);
  await expectToRun(backend);
});

it.skipIf(!hasRedis)('a job that waits in a Redis queue of format 1 is run', async () => {
  const server = await startRedis();
  onTestFinished(() => server.close());
  for (const [name, ...values] of sample.redis) await server.command(name, ...values);
  await expectToRun(redis(server.url));
});
