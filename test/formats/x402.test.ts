import { expect, it, onTestFinished, vi } from 'vitest';
import { memory } from '../../src/store/memory.ts';
import { readSample } from './archive.ts';
import { openShop } from './x402-shop.ts';

const sample = readSample('x402-1.json');

async function reopen() {
  vi.useFakeTimers({ toFake: ['Date'], now: sample.now + 20_000 });
  onTestFinished(() => void vi.useRealTimers());
  const backend = memory(2 ** 20);
  for (const [key, value] of Object.entries<string>(sample.store))
    await backend.store.set(key, value, { ttlMs: 60_000 });
  return openShop('now', backend);
}

it('a sale of version 1 gives its result and receipt again, with no second charge', async () => {
  const { call, settle } = await reopen();
  expect(await call({ name: 'buy' }, sample.settled)).toMatchObject({ text: 'then', receipt: { success: true } });
  expect(settle).not.toHaveBeenCalled();
});

it('a sale of version 1 whose outcome is unknown stays so after a failure, and is resolved by a success', async () => {
  const { call, settle } = await reopen();
  settle.mockResolvedValueOnce({ success: false, errorReason: 'nonce_already_used', transaction: '' });
  expect((await call({ name: 'buy' }, sample.unknown)).receipt).toMatchObject({
    errorReason: 'settlement_unknown',
    transaction: '0xpending',
  });
  expect(await call({ name: 'buy' }, sample.unknown)).toMatchObject({ text: 'then', receipt: { success: true } });
});

it.each([
  ['accept', 'now', 1],
  ['decline', 'false', 0],
])('a paid operation of version 1 goes on without a new payment, on %s', async (action, text, charges) => {
  const { call, settle } = await reopen();
  const { requestState, question } = sample;
  expect((await call({ name: 'ask', requestState, inputResponses: { [question]: { action } } })).text).toBe(text);
  expect(settle).toHaveBeenCalledTimes(charges);
});

it('a rate count of version 1 still binds, until the end of its window', async () => {
  const { call } = await reopen();
  expect((await call({ name: 'limited' })).error).toMatchObject({ code: -31429, data: { retryAfterMs: 40_000 } });
});
