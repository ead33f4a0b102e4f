// A call that may have run is never sent again behind the caller's back, nor reported as one that cannot have run.
import { TielineError } from 'tieline';
import { describe, expect, it, vi } from 'vitest';
import { connected, legacyServer, modernServer, said, textOf, tool } from './mock-server.ts';

describe('an error that only resembles a refusal', () => {
  it.each([
    ['an old server, to which the code means something else', legacyServer, 400],
    ['a handler', modernServer, 200],
    ['a server whose tool has not changed', modernServer, 400],
  ])('does not repeat the call when -32020 comes from %s', async (_, start, status) => {
    const mock = await start({ 'tools/call': ({ fail }) => fail(-32020, status) });
    const client = await connected(mock.url);
    await expect(client.callTool('pay')).rejects.toMatchObject({ code: -32020 });
    expect(mock.named('tools/call')).toHaveLength(1);
  });

  it.each([
    [400, 'Charged, but the checkout session has expired.'],
    [404, 'Charged, but there is no such order.'],
  ])('does not repeat the call when a living session answers it with status %i', async (status, message) => {
    const mock = await legacyServer({
      'tools/call': ({ id, json }) => json(status, { jsonrpc: '2.0', id, error: { code: -32603, message } }),
    });
    const client = await connected(mock.url);
    await expect(client.callTool('pay')).rejects.toMatchObject({ code: -32603, message });
    expect([mock.named('tools/call').length, mock.named('initialize').length]).toEqual([1, 1]);
  });

  it('opens a new session when the refusal of a lost one carries the id of the request', async () => {
    const mock = await legacyServer({
      'tools/call': () => said('paid'),
      any: ({ headers, name, fail }) =>
        headers['mcp-session-id'] === 's1' && name !== 'notifications/initialized' && !fail(-32001, 404),
    });
    const client = await connected(mock.url);
    expect(textOf(await client.callTool('pay'))).toBe('paid');
    expect(mock.named('initialize')).toHaveLength(2);
  });
});

describe('a lost answer', () => {
  const payOnly = (annotations, ttlMs) => ({ tools: [tool('pay', { annotations })], ttlMs });

  it.each([
    ['has run out, and is gone from the new list', 0, false, () => payOnly({}, 0), 1],
    ['has run out, and cannot be listed again', 0, false, ({ fail }) => fail(-32603), 1],
    ['has run out, and is in the new list too', 0, false, () => payOnly({ readOnlyHint: true }, 0), 3],
    ['is still fresh', 60_000, false, () => payOnly({}, 0), 3],
    ['the server has since taken back', 60_000, true, () => payOnly({}, 0), 1],
  ])('is asked for again only on a current hint: one that %s', async (_, ttlMs, announces, later, calls) => {
    const mock = await modernServer({
      'tools/list': (list) => (mock.named('tools/call').length ? later(list) : payOnly({ readOnlyHint: true }, ttlMs)),
      async 'tools/call'({ event, raw, reply }) {
        await (announces ? event({ method: 'notifications/tools/list_changed' }) : raw(':\n\n'));
        reply.end();
      },
    });
    const client = await connected(mock.url);
    await expect(client.callTool('pay')).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(mock.named('tools/call')).toHaveLength(calls);
  });

  it.each([
    [{ code: 'EHOSTUNREACH', syscall: 'read' }, 'OUTCOME_UNKNOWN'],
    [{ code: 'ERR_SSL_DECRYPTION_FAILED_OR_BAD_RECORD_MAC' }, 'OUTCOME_UNKNOWN'],
    [{ code: 'EHOSTUNREACH', syscall: 'connect' }, 'CONNECTION_FAILED'],
    [{ code: 'ERR_TLS_CERT_ALTNAME_INVALID' }, 'CONNECTION_FAILED'],
  ])('is told from a request that never left, for the failure %j', async (failure, code) => {
    const client = await connected((await modernServer()).url, {
      fetch: (url, init) =>
        init.headers['mcp-method'] === 'tools/call'
          ? Promise.reject(new TypeError('fetch failed', { cause: Object.assign(new Error('failed'), failure) }))
          : fetch(url, init),
    });
    await expect(client.callTool('pay')).rejects.toMatchObject({ code });
  });

  it.each(['goes away', 'wants a new token'])('names the running task when its server %s', async (what) => {
    const mock = await modernServer({
      'tools/call': () => ({ resultType: 'task', taskId: 't1', status: 'working' }),
      'tasks/get': ({ json }) => (what === 'goes away' ? void mock.close() : json(401)),
    });
    const client = await connected(mock.url);
    await client.listTools();
    await expect(client.callTool('export', {}, { timeoutMs: 1000 })).rejects.toMatchObject({
      code: 'OUTCOME_UNKNOWN',
      message: expect.stringContaining('"t1"'),
    });
  });

  it('names the running task when the sign-in for a poll fails', async () => {
    const mock = await modernServer({
      'tools/call': () => ({ resultType: 'task', taskId: 't1', status: 'working' }),
      'tasks/get': ({ json }) => json(401),
    });
    const challenged = () => Promise.reject(new TielineError('SIGN_IN_REFUSED', 'The person said no.'));
    const client = await connected(mock.url, { auth: { headers: () => ({}), challenged } });
    await expect(client.callTool('export')).rejects.toMatchObject({
      code: 'OUTCOME_UNKNOWN',
      message: expect.stringMatching(/"t1".*said no/),
    });
  });

  it('is reported at once when it was to come on the stream of a session that is gone', async () => {
    const mock = await legacyServer({ GET: ({ raw }) => raw(': open\n\n'), 'tools/call': ({ json }) => json(202) });
    const client = await connected(mock.url, { roots: [] });
    const outcome = client.callTool('pay').catch(({ code }) => code);
    await vi.waitFor(() => expect(mock.named('tools/call')).toHaveLength(1), 10_000);
    mock.forget();
    await client.listTools();
    expect(await outcome).toBe('OUTCOME_UNKNOWN');
  });
});
