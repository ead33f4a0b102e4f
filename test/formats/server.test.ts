import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { memory } from '../../src/store/memory.ts';
import { archive, readSample, SECRETS } from './archive.ts';

const sample = readSample('server-1.json');
const inputResponses = { q1: { action: 'accept' } };

describe('what a server stored in format 1', () => {
  let now;
  beforeEach(async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: sample.recordedAt, shouldAdvanceTime: true });
    const backend = memory();
    for (const [key, value] of Object.entries(sample.store)) await backend.store.set(key, value, { ttlMs: 3_600_000 });
    now = archive('new', { backend });
  });
  afterEach(async () => {
    await now.close();
    vi.useRealTimers();
  });
  const answer = async (server, requestState, args = {}) =>
    (await server.modern('tools/call', { name: 'ask', arguments: args, requestState, inputResponses }))
      .structuredContent;

  it('opens sealed state under the generated key, also with its journal in the Store', async () => {
    expect(await answer(now, sample.openState)).toEqual({ before: 'old', after: 'new' });
    expect(await answer(now, sample.largeState, { size: 66_000 })).toEqual({ before: 'old', after: 'new' });
  });

  it('opens sealed state under a secret, and derives the same idempotency key', async () => {
    const server = archive('new', { secrets: SECRETS });
    expect(await answer(server, sample.secretState)).toEqual({ before: 'old', after: 'new' });
    expect(server.steps).toEqual([sample.idempotencyKey]);
  });

  it('does not repeat a step that has run', async () => {
    expect(await answer(now, sample.answeredState)).toEqual({ before: 'old', after: 'old' });
    expect(now.steps).toEqual([]);
  });

  it('has a finished task, and finishes a waiting one from its journal', async () => {
    const result = async (taskId) => (await now.modern('tasks/get', { taskId })).result?.structuredContent;
    expect(await result(sample.finishedTask)).toEqual({ before: 'old', after: 'old' });
    await now.modern('tasks/update', { taskId: sample.waitingTask, inputResponses });
    await expect.poll(() => result(sample.waitingTask)).toEqual({ before: 'old', after: 'new' });
  });

  it('serves a session with its log level and subscription, and no session that has ended', async () => {
    expect(await (await now.legacy(sample.session, 'tools/call', { name: 'talk' })).text()).toMatch(
      /talking.*"client":"sample"/s,
    );
    const stream = (await now.send('GET', { 'mcp-session-id': sample.session })).body
      .pipeThrough(new TextDecoderStream())
      .getReader();
    await stream.read();
    now.news.changed();
    expect((await stream.read()).value).toContain('archive://news');
    expect((await now.legacy(sample.endedSession, 'ping')).status).toBe(404);
  });

  it('resumes a stream', async () => {
    const resumed = await now.send('GET', { 'mcp-session-id': sample.session, 'last-event-id': sample.eventId });
    expect(await resumed.text()).toContain('"label":"old"');
  });
});
