import { expect, it, onTestFinished, vi } from 'vitest';
import { memory } from '../../src/store/memory.ts';
import { readSample } from './archive.ts';
import { ACCEPTED, auditedLines, limited } from './guarded.ts';

const sample = readSample('guards-1.json');

it('rate counts of format 1 still bind, and a round that they have seen counts again', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: sample.recordedAt + 20_000 });
  onTestFinished(() => void vi.useRealTimers());
  const backend = memory();
  for (const [key, value] of Object.entries<string>(sample.store))
    await backend.store.set(key, value, { ttlMs: 40_000 });
  const { modern, close } = limited(backend);
  onTestFinished(close);

  const refusal = { code: -31429, data: { retryAfterMs: expect.closeTo(40_000, -3) } };
  const copy = { name: 'ask', requestState: sample.answeredState, inputResponses: ACCEPTED };
  expect(await modern('tools/call', { name: 'talk' })).toMatchObject(refusal);
  expect(await modern('tools/call', copy)).toMatchObject(refusal);
  expect(await modern('tools/call', { name: 'task' })).toMatchObject({ resultType: 'task' });
});

it('audit lines have all that they had in format 1', async () => {
  const comparable = (line: string) =>
    JSON.parse(line, (name, value) => {
      if (name === 'time') return value.replace(/\d/g, '0');
      return ['durationMs', 'operation', 'task'].includes(name) ? typeof value : value;
    });
  expect((await auditedLines()).map(comparable)).toMatchObject(sample.audit.map(comparable));
});
