import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'tieline';
import { describe, expect, it, vi } from 'vitest';
import { gate } from '../support/gate.ts';
import { connected, DISCOVERED, legacyServer, mockServer, modernServer, said, textOf, tool } from './mock-server.ts';

const failure = (promise) => promise.then(() => undefined).catch((error) => error);

describe('finding the era over HTTP', () => {
  it.each([
    ['-32601', (probe) => probe.fail(-32601)],
    ['400 and -32000', (probe) => probe.fail(-32000, 400)],
    ['an empty 404', (probe) => probe.json(404)],
    ['500', (probe) => probe.json(500)],
    ['202', (probe) => probe.json(202)],
    ['an empty result', () => ({})],
    ['a reset', (probe) => probe.drop()],
    ['silence', () => {}],
    ['-32022 and a list of old revisions', (probe) => probe.fail(-32022, 400, { supported: ['2025-11-25'] })],
  ])('falls back when the probe is answered with %s', async (_, answer) => {
    const client = await connected((await legacyServer({ 'server/discover': answer })).url, { timeoutMs: 5000 });
    expect(client).toMatchObject({ protocolVersion: '2025-11-25', transport: 'http', serverInfo: { name: 'old' } });
  });

  it.each([
    [401, 'UNAUTHORIZED'],
    [402, 'HTTP_ERROR'],
    [403, 'HTTP_ERROR'],
    [429, 'HTTP_ERROR'],
    [503, 'HTTP_ERROR'],
  ])('reads no era into status %i', async (status, code) => {
    const mock = await legacyServer({ 'server/discover': (probe) => probe.json(status, undefined, { 'x-why': 'so' }) });
    const error = await failure(connect(`${mock.url}?key=secret`));
    expect([error.code, error.cause.status, error.cause.header('x-why'), mock.seen.length]).toEqual([
      code,
      status,
      'so',
      1,
    ]);
    expect(error.message).not.toContain('secret');
  });

  it.each([
    ['its result', () => DISCOVERED, '2026-07-28'],
    ['its failure', (probe) => probe.json(401), 'UNAUTHORIZED'],
  ])('waits for a slow probe, and goes by %s, when `initialize` is refused', async (_, answer, outcome) => {
    const refused = gate();
    const mock = await mockServer({
      'server/discover': (probe) => refused.opened.then(() => answer(probe)),
      initialize: ({ fail, closed }) => fail(-32020, 400) ?? closed.then(() => refused.open()),
    });
    const connecting = connected(mock.url, { timeoutMs: 3000 });
    expect(
      await connecting.then(
        ({ protocolVersion }) => protocolVersion,
        ({ code }) => code,
      ),
    ).toBe(outcome);
  });

  it('reads no era into a single reset', async () => {
    const mock = await legacyServer({
      'server/discover': ({ drop }) => (mock.seen.length === 1 ? drop() : DISCOVERED),
    });
    expect((await connected(mock.url)).protocolVersion).toBe('2026-07-28');
  });

  it('names the revisions of a server that is too new', async () => {
    const mock = await mockServer({
      'server/discover': (probe) => probe.fail(-32022, 400, { supported: ['2030-01-01'] }),
    });
    await expect(connect(mock.url)).rejects.toThrow(/only "2030-01-01"/);
  });

  it('says what is wrong with a URL that is no MCP server', async () => {
    const page = await mockServer({ any: ({ reply }) => reply.setHeader('content-type', 'text/html').end('<html>') });
    await expect(connect(page.url)).rejects.toThrow(/"text\/html", but with no MCP result/);
    const missing = await mockServer({ any: ({ reply }) => reply.writeHead(404).end() });
    await expect(connect(missing.url)).rejects.toThrow(/status 404. Check the path/);
    await missing.close();
    await expect(connect(missing.url)).rejects.toMatchObject({ code: 'CONNECTION_FAILED' });
  });

  it.each([
    ['localhost:8000/mcp', {}, 'INVALID_TARGET'],
    [undefined, {}, 'INVALID_TARGET'],
    [{ command: 'node', args: 'a.js' }, {}, 'INVALID_TARGET'],
    [{ command: 'node', inheritEnv: true }, {}, 'INVALID_TARGET'],
    ['http://127.0.0.1:1/mcp', { headers: new Headers({ authorization: 'Bearer x' }) }, 'INVALID_OPTION'],
    [{ command: 'node' }, { protocolVersion: '2025' }, 'INVALID_OPTION'],
    [{ command: 'node' }, { timeoutMs: Number.NaN }, 'INVALID_OPTION'],
  ])('refuses the target %j with the options %j', async (target, options, code) => {
    await expect(connect(target, options)).rejects.toMatchObject({ code });
  });
});

describe.each([
  ['node:http', {}],
  ['fetch', { fetch }],
])('requests through %s', (_, options) => {
  it('sends the required headers, and custom ones', async () => {
    const properties = { zone: { type: 'string', 'x-mcp-header': 'Zone' } };
    const mock = await modernServer({
      'tools/list': () => ({ tools: [tool('é', { inputSchema: { type: 'object', properties } })] }),
      'tools/call': () => said('ok'),
    });
    const client = await connected(mock.url.replace('//', '//ann:p%40ss@'), {
      ...options,
      headers: { 'X-Team': 'a\n' },
    });
    await client.callTool('é', { zone: 'eu\r\nx: y' });
    expect(mock.named('tools/call')[0].headers).toMatchObject({
      accept: 'application/json, text/event-stream',
      authorization: `Basic ${btoa('ann:p@ss')}`,
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': 'tools/call',
      'mcp-name': '=?base64?w6k=?=',
      'mcp-param-zone': `=?base64?${btoa('eu\r\nx: y')}?=`,
      'x-team': 'a',
    });
    await expect(connect(mock.url, { headers: { key: 'a\nsecret' } })).rejects.toThrow(
      /^The header key must be one line[^:]*$/,
    );
  });

  it('follows 307 within the origin, and sends nothing to another', async () => {
    const other = await modernServer();
    const mock = await modernServer({
      any({ url, reply }) {
        const location = { '/mcp': '/mcp/', '/mcp?away': other.url, '/mcp?loop': '/mcp?loop' }[url];
        return location && reply.writeHead(307, { location }).end();
      },
    });
    await connected(mock.url, { ...options, headers: { 'x-key': 'k' } });
    expect(mock.seen.at(-1)).toMatchObject({ url: '/mcp/', headers: { 'x-key': 'k' } });
    await expect(connect(`${mock.url}?away`, options)).rejects.toMatchObject({ code: 'REDIRECT_REFUSED' });
    await expect(connect(`${mock.url}?loop`, options)).rejects.toThrow(/more than 5 times/);
    expect(other.seen).toEqual([]);
  });

  it('ignores comments and empty events, and joins characters that are split', async () => {
    const mock = await modernServer({
      async 'tools/call'({ id, raw, reply }) {
        await raw(': keep-alive\r\n\r\nid: 1\ndata: \n\n');
        const event = Buffer.from(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result: said('ñ🙂') })}\r\n\r\n`);
        for (const byte of event) await raw(Buffer.of(byte));
        reply.end();
      },
    });
    const client = await connected(mock.url, options);
    expect([textOf(await client.callTool('a')), client.warnings]).toEqual(['ñ🙂', []]);
  });

  it.each(['JSON', 'a stream'])('refuses %s over the limit, and goes on', async (form) => {
    const mock = await modernServer({
      async 'tools/call'({ params, raw }) {
        if (form !== 'JSON') await raw(':\n\n');
        return said('x'.repeat(params.arguments.bytes));
      },
    });
    const client = await connected(mock.url, { ...options, maxMessageBytes: 500_000 });
    await expect(client.callTool('a', { bytes: 600_000 })).rejects.toMatchObject({ code: 'TOO_LARGE' });
    expect(textOf(await client.callTool('a', { bytes: 400_000 })).length).toBe(400_000);
  });

  it('does not wait for ever for the end of a response that only accepts a message', async () => {
    const mock = await legacyServer({
      'notifications/initialized': ({ reply }) => void reply.writeHead(202).write(' '),
    });
    await connected(mock.url, options);
    await expect(mock.named('notifications/initialized')[0].closed).resolves.toEqual([]);
  });

  it('cancels a modern call by dropping its response', async () => {
    const started = gate<any>();
    const mock = await modernServer({ 'tools/call': (call) => call.raw(':\n\n').then(() => started.open(call)) });
    const client = await connected(mock.url, options);
    const cancel = new AbortController();
    const calling = client.callTool('a', {}, { signal: cancel.signal });
    const { closed } = await started.opened;
    cancel.abort('enough');
    await expect(calling).rejects.toBe('enough');
    await closed;
    expect(mock.named('notifications/cancelled')).toEqual([]);
  });
});

describe('timeouts', () => {
  const busy = (steps) => ({
    async 'tools/call'({ params, event, reply }) {
      const { progressToken } = params._meta;
      for (let progress = 1; progress <= steps && !reply.destroyed; progress++) {
        await event({ method: 'notifications/progress', params: { progressToken, progress } });
        await sleep(50);
      }
      return said('done');
    },
  });

  it('are reset by progress, which is asked for even without a callback', async () => {
    const client = await connected((await modernServer(busy(30))).url);
    expect(textOf(await client.callTool('a', {}, { timeoutMs: 1000 }))).toBe('done');
  });

  it('have a maximum', async () => {
    const client = await connected((await modernServer(busy(1000))).url, { maxTimeoutMs: 200 });
    await expect(client.callTool('a')).rejects.toThrow(/200 ms.*maxTimeoutMs/);
  });

  it('do not run while a person signs in', async () => {
    const mock = await modernServer({
      any: ({ headers, reply }) => !headers.authorization && reply.writeHead(401).end(),
    });
    let headers = {};
    const challenged = vi.fn(async () => {
      await sleep(1500);
      headers = { Authorization: 'Bearer t' };
      return true;
    });
    const client = await connected(mock.url, { timeoutMs: 1000, auth: { headers: () => headers, challenged } });
    expect([client.protocolVersion, mock.named('initialize')]).toEqual(['2026-07-28', []]);
    expect(challenged).toHaveBeenCalledExactlyOnceWith(
      expect.objectContaining({ status: 401, attempt: 1, server: mock.url }),
    );
  });
});

describe('a broken modern stream', () => {
  async function flaky() {
    const broken = new Set();
    const breakOnce = async ({ params, raw, drop }) => {
      if (broken.has(params.name)) return { ...said('ok'), contents: [] };
      broken.add(params.name);
      await raw(':\n\n');
      drop();
    };
    const tools = [
      tool('read', { annotations: { readOnlyHint: true } }),
      tool('put', { annotations: { idempotentHint: true } }),
      tool('pay'),
    ];
    const mock = await modernServer({
      'tools/list': () => ({ tools }),
      'tools/call': breakOnce,
      'resources/read': breakOnce,
    });
    return { mock, client: await connected(mock.url) };
  }

  it.each(['read', 'put'])('is followed by a new request, under a new id, for the tool %s', async (name) => {
    const { mock, client } = await flaky();
    expect(textOf(await client.callTool(name))).toBe('ok');
    expect(new Set(mock.named('tools/call').map(({ id }) => id)).size).toBe(2);
  });

  it('is followed by a new request for a read', async () => {
    expect((await (await flaky()).client.readResource('a://b')).contents).toEqual([]);
  });

  it.each(['pay', 'unlisted'])('is an unknown outcome for the tool %s, which is not called again', async (name) => {
    const { mock, client } = await flaky();
    await expect(client.callTool(name)).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(mock.named('tools/call')).toHaveLength(1);
  });

  it("counts a proxy's 502 as an unknown outcome", async () => {
    const client = await connected((await modernServer({ 'tools/call': (call) => call.json(502) })).url);
    await expect(client.callTool('pay')).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
  });
});

describe('an old session', () => {
  it.each([404, 400])('is opened again, once for all calls, when the server says %i', async (lost) => {
    const mock = await legacyServer({ 'tools/call': () => said('ok') }, { lost });
    const client = await connected(mock.url);
    await client.callTool('pay');
    mock.forget();
    const results = await Promise.all([1, 2, 3].map(() => client.callTool('pay')));
    expect([results.map(textOf), mock.named('initialize').length]).toEqual([['ok', 'ok', 'ok'], 2]);
    expect(mock.named('tools/call').at(-1).headers).toMatchObject({
      'mcp-session-id': 's2',
      'mcp-protocol-version': '2025-11-25',
    });
  });

  it('survives a restart that happened while this process was too busy to see its socket close', async () => {
    const mock = await legacyServer({ 'tools/call': () => said('ok') });
    const client = await connected(mock.url);
    await client.callTool('pay');
    mock.forget();
    await mock.restart();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    expect(textOf(await client.callTool('pay'))).toBe('ok');
  });

  it('is opened again only once for a call', async () => {
    const mock = await legacyServer({ 'tools/list': (call) => call.json(404) });
    await expect((await connected(mock.url)).listTools()).rejects.toMatchObject({ code: 'CONNECTION_FAILED' });
    expect(mock.named('tools/list')).toHaveLength(2);
  });

  it('gives way to the new era when a deploy brings that', async () => {
    let deployed = false;
    const mock = await legacyServer({
      'server/discover': () => (deployed ? DISCOVERED : {}),
      'tools/call': () => said('ok'),
    });
    const client = await connected(mock.url);
    deployed = true;
    mock.forget();
    expect([textOf(await client.callTool('pay')), client.protocolVersion]).toEqual(['ok', '2026-07-28']);
  });

  it('resumes a broken stream from the last event, and does not call again', async () => {
    const mock = await legacyServer({
      'tools/call': ({ raw, reply }) => raw('id: e1\nretry: 20\ndata: \n\n').then(() => void reply.end()),
      GET({ headers, raw, event, reply }) {
        if (headers['last-event-id'] === 'e1') void raw('id: e2\ndata: \n\n').then(() => reply.end());
        else void event({ id: mock.named('tools/call')[0].id, result: said(headers['last-event-id']) });
      },
    });
    expect(textOf(await (await connected(mock.url)).callTool('pay'))).toBe('e2');
    expect(mock.named('tools/call')).toHaveLength(1);
  });

  it('reports an unknown outcome if the session is gone when it resumes', async () => {
    const mock = await legacyServer({
      async 'tools/call'({ raw, reply }) {
        await raw('id: e1\ndata: \n\n');
        mock.forget();
        reply.end();
      },
    });
    await expect((await connected(mock.url)).callTool('pay')).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(mock.named('tools/call')).toHaveLength(1);
  });

  it('is told of a cancellation, even just before closing, and is then deleted', async () => {
    const cancel = new AbortController();
    const mock = await legacyServer({ 'tools/call': () => cancel.abort() });
    const client = await connected(mock.url);
    await expect(client.callTool('a', {}, { signal: cancel.signal })).rejects.toMatchObject({ name: 'AbortError' });
    await client.close();
    expect(mock.seen.slice(-2).map(({ name }) => name)).toEqual(['notifications/cancelled', 'DELETE']);
  });

  it('answers a ping, and refuses a request that it does not know', async () => {
    const mock = await legacyServer({
      async 'tools/call'({ event }) {
        await event({ id: 'p', method: 'ping' });
        await event({ id: 'x', method: 'made/up' });
        return said('ok');
      },
    });
    await (await connected(mock.url)).callTool('a');
    await expect
      .poll(() =>
        mock
          .named('response')
          .map(({ id, error }) => `${id} ${error?.code}`)
          .sort(),
      )
      .toEqual(['p undefined', 'x -32601']);
  });

  it('says that a resource is missing in the same way as a new server', async () => {
    const client = await connected((await legacyServer({ 'resources/read': (call) => call.fail(-32002) })).url);
    await expect(client.readResource('a://b')).rejects.toMatchObject({ code: -32602, data: { uri: 'a://b' } });
  });
});

describe('HTTP+SSE', () => {
  async function sseServer(endpoint = '/messages') {
    const streams: any[] = [];
    const results = { initialize: { protocolVersion: '2024-11-05', capabilities: {} }, 'tools/list': { tools: [] } };
    const mock = await mockServer({
      GET: (stream) => stream.raw(`event: endpoint\ndata: ${endpoint}?${streams.push(stream) - 1}\n\n`),
      any({ name, id, url, json }) {
        if (name === 'GET') return false;
        const stream = streams[url.split('?')[1]];
        json(stream && !stream.reply.destroyed ? 202 : 404);
        if (stream && name === 'tools/call') stream.drop();
        else if (stream && id) stream.event({ id, result: results[name] });
        return true;
      },
    });
    return mock;
  }

  it('reports the call whose stream was lost, and opens a new stream for the next', async () => {
    const mock = await sseServer();
    const client = await connected(mock.url);
    await expect(client.callTool('pay')).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect([await client.listTools(), client.transport, mock.named('GET').length]).toEqual([[], 'sse', 2]);
  });

  it('is not tried when the transport is pinned to the other', async () => {
    await expect(connect((await sseServer()).url, { transport: 'http' })).rejects.toThrow(/status 404/);
  });

  it('refuses an endpoint on another origin', async () => {
    const other = await modernServer();
    await expect(connect((await sseServer(other.url)).url)).rejects.toMatchObject({ code: 'REDIRECT_REFUSED' });
    expect(other.seen).toEqual([]);
  });
});

describe('closing', () => {
  it.each([
    ['new', modernServer],
    ['old', legacyServer],
  ])('leaves no socket to a %s server', async (_, start) => {
    const calling = gate();
    const mock = await start({ 'tools/call': () => calling.open(), GET: ({ raw }) => raw(':\n\n') });
    const client = await connected(mock.url, { roots: [] });
    await Promise.all([client.listTools(), client.listTools()]);
    const inFlight = failure(client.callTool('a'));
    await calling.opened;
    await client.close();
    expect([(await inFlight).code, (await failure(client.listTools())).code]).toEqual(['CLOSED', 'CLOSED']);
    await expect.poll(() => mock.sockets.size, { timeout: 3000 }).toBe(0);
  });

  it('uses one socket for calls in turn, whether they are answered with JSON or a stream', async () => {
    const mock = await modernServer({
      'tools/call': ({ id, reply }) =>
        void reply
          .setHeader('content-type', 'text/event-stream')
          .end(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result: {} })}\n\n`),
    });
    const client = await connected(mock.url);
    for (let call = 0; call < 20; call++) await client.callTool('a');
    expect(mock.sockets.size).toBeLessThanOrEqual(2);
  });
});

describe('middleware', () => {
  it('can read a refusal, add a header to one call, and read the response', async () => {
    const mock = await modernServer({
      'tools/call'({ headers, json, reply }) {
        if (!headers.payment) return json(402, {}, { price: '5' });
        reply.setHeader('receipt', `paid ${headers.payment}`);
        return said('ok');
      },
    });
    let receipt;
    const pay = (call, next) =>
      next().catch((error) => {
        if (error.cause?.status !== 402) throw error;
        const onResponse = ({ header }) => (receipt = header('receipt'));
        return next({ ...call, headers: { payment: error.cause.header('price') }, onResponse });
      });
    const client = await connected(mock.url, { middleware: [pay] });
    expect([textOf(await client.callTool('a')), receipt]).toEqual(['ok', 'paid 5']);
  });
});
