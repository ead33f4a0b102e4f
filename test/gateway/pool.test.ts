import { connect } from 'tieline';
import { apiKeys } from 'tieline/auth';
import { createGateway } from 'tieline/gateway';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { sleep } from '../../src/protocol/timers.ts';
import { MemoryStore } from '../../src/store/memory-store.ts';
import { gate } from '../support/gate.ts';
import { MODERN } from '../support/official-clients.ts';
import { ERAS, LEGACY, rawClient } from '../support/raw-http.ts';
import { accept, desk, isAlive, oldServer, startGateway, textOf } from './rig.ts';

const ASKABLE = { capabilities: { elicitation: {} } };
const echoing = { onElicit: ({ message }) => accept(message) };

async function inFront(options = {}, serveOptions = {}) {
  const old = oldServer();
  return { old, gateway: await startGateway({ servers: { old: old.upstream }, ...options }, serveOptions) };
}

describe('sharing processes', () => {
  test.each(ERAS)('two clients of %s with the same id and progress token each get their own', async (revision) => {
    const { gateway, old } = await inFront();
    const clients = await Promise.all([1, 2].map(() => rawClient(gateway.url, revision)));
    const heard = await Promise.all(
      clients.map(async (client, to) => (await client.call('count', { to }, { id: 1 })).rest()),
    );
    expect(heard).toMatchObject(
      [0, 1].map((to) => [
        { params: { progressToken: 'token', progress: to } },
        { id: 1, result: { content: [{ text: `${to}` }] } },
      ]),
    );
    expect(old.pids('start')).toHaveLength(1);
  });

  test('200 requests, half of them abandoned, stay within the bound and leave no process', async () => {
    const { gateway, old } = await inFront({ maxConnections: 2 });
    const client = await rawClient(gateway.url);
    const leaving = new AbortController();
    for (let n = 0; n < 100; n++)
      client.call('stubborn', {}, { signal: AbortSignal.any([leaving.signal]) }).catch(() => {});
    await expect.poll(() => old.pids('stubborn').length).toBe(100);
    leaving.abort();
    const answers = await Promise.all(Array.from({ length: 100 }, (_, to) => client.say('count', { to })));
    expect(answers).toEqual(Array.from({ length: 100 }, (_, to) => `${to}`));
    await expect.poll(() => old.pids('cancelled').length).toBe(100);
    expect(old.pids('start')).toHaveLength(1);
    await gateway.close();
    expect(old.living()).toEqual([]);
  });

  test('callers who can be asked take turns within the bound, and each is asked its own question', async () => {
    const { gateway, old } = await inFront({ maxConnections: 2 });
    const bothAsked = gate();
    let asked = 0;
    const ask = async (question: string) => {
      const onElicit = async ({ message }) => {
        if (++asked === 2) bothAsked.open();
        await bothAsked.opened;
        expect(old.living().length).toBeLessThanOrEqual(2);
        return accept(String(message === question));
      };
      return textOf(await (await gateway.connect({ onElicit })).callTool('ask', { question }));
    };
    expect(await Promise.all([...'abcdef'].map(ask))).toEqual([...'abcdef'].map((question) => `${question}: true`));
    expect(new Set(old.pids('ask')).size).toBe(2);
  });

  test("a cancelled call's late question never reaches the next caller", async () => {
    const { gateway, old } = await inFront({ maxConnections: 1 });
    const leaving = new AbortController();
    const call = (await gateway.connect(echoing)).callTool('stubborn', {}, { signal: leaving.signal });
    await expect.poll(() => old.pids('stubborn')).toHaveLength(1);
    leaving.abort();
    await call.catch(() => {});
    const questions: string[] = [];
    const next = await gateway.connect({ onElicit: ({ message }) => accept(String(questions.push(message))) });
    await next.callTool('ask', { question: 'mine' });
    expect([questions, isAlive(old.pids('stubborn')[0]!)]).toEqual([['mine'], false]);
  });

  test('an upstream is told only what its caller declared, and roots from the network only when allowed', async () => {
    const declared = { elicitation: {}, roots: { listChanged: true } };
    const told = async (options, capabilities) =>
      JSON.parse(
        await (await rawClient((await inFront(options)).gateway.url, MODERN, { capabilities })).say('capabilities'),
      );
    expect(await told({}, {})).toEqual({});
    expect(await told({}, declared)).toEqual({ elicitation: { form: {} } });
    expect(await told({ questions: ['roots'] }, declared)).toEqual({ roots: {} });
  });

  test('with a process for each caller, what it remembers stays with that caller, also after a cancel', async () => {
    const keys = { ada: 'ada-key-0123456789', bob: 'bob-key-0123456789' };
    const { gateway, old } = await inFront({ perCaller: true }, { auth: apiKeys(keys) });
    const [ada, bob] = await Promise.all(
      Object.values(keys).map((key) => gateway.connect({ ...echoing, headers: { 'x-api-key': key } })),
    );
    await Promise.all([
      ada!.callTool('remember', { text: 'a' }),
      ada!.callTool('remember', { text: 'a' }),
      bob!.callTool('remember', { text: 'b' }),
    ]);
    const leaving = new AbortController();
    const waiting = await gateway.connect({
      onElicit: () => new Promise(() => leaving.abort()),
      protocolVersion: LEGACY,
      headers: { 'x-api-key': keys.ada },
    });
    await waiting.callTool('ask', { question: 'never' }, { signal: leaving.signal }).catch(() => {});
    expect(textOf(await ada!.callTool('ask', { question: 'q' }))).toBe('q: q');
    expect([
      textOf(await ada!.callTool('remember', { text: '' })),
      textOf(await bob!.callTool('remember', { text: '' })),
    ]).toEqual(['aa', 'b']);
    expect(old.living()).toHaveLength(2);
  });

  test("a new process's announcement of an unchanged list is not passed on", async () => {
    const { gateway, old } = await inFront({ idleTimeoutMs: 50 });
    const client = await gateway.connect();
    await client.callTool('pid');
    const changes: unknown[] = [];
    await client.watch({ toolsListChanged: true }, (change) => changes.push(change));
    await expect.poll(old.living).toEqual([]);
    await client.callTool('pid');
    await expect.poll(old.living).toEqual([]);
    expect([changes, new Set(old.pids('pid')).size]).toEqual([[], 2]);
  });

  test('a gateway that has closed with its last client serves the next one', async () => {
    const old = oldServer();
    const gateway = await createGateway({ servers: { old: old.upstream } });
    for (const starts of [1, 2]) {
      const client = await connect(gateway);
      await client.callTool('pid');
      await client.close();
      expect([old.pids('start').length, old.living()]).toEqual([starts, []]);
    }
  });

  test('a process that holds a task is not ended for being idle', async () => {
    const gateway = await startGateway({
      servers: { desk: { server: desk().server }, old: oldServer().upstream },
      idleTimeoutMs: 20,
    });
    const client = await gateway.connect(echoing);
    const { task } = await client.startTool('desk__job');
    const pid = Number(textOf(await client.callTool('old__pid')));
    await expect.poll(() => isAlive(pid)).toBe(false);
    expect(textOf(await task!.wait())).toBe('desk Go?');
  });
});

describe('questions that are not answered', () => {
  test('a full pool refuses after its wait, and says what to raise', async () => {
    const { gateway } = await inFront({ maxConnections: 1, waitTimeoutMs: 1500 });
    const client = await rawClient(gateway.url, MODERN, ASKABLE);
    await expect
      .poll(
        async () => (await client.ask('tools/call', { name: 'ask', arguments: { question: 'q' } })).result?.resultType,
      )
      .toBe('input_required');
    expect(await client.say('pid')).toMatch(/nothing was run.*maxConnections/);
  });

  test('a question expires, which frees its place, and a late answer runs nothing', async () => {
    const { gateway, old } = await inFront({ maxConnections: 1, questionTimeoutMs: 50 });
    const client = await rawClient(gateway.url, MODERN, ASKABLE);
    const params = { name: 'ask', arguments: { question: 'q' } };
    const { requestState } = (await client.ask('tools/call', params)).result;
    expect(Number(await client.say('pid'))).not.toBe(old.pids('ask')[0]);
    const { result } = await client.ask('tools/call', {
      ...params,
      requestState,
      inputResponses: { q1: accept('late') },
    });
    expect([textOf(result), old.pids('ask').length]).toEqual([expect.stringContaining('outcome is unknown'), 1]);
  });

  test('a question that never expires waits for its answer', async () => {
    const { gateway } = await inFront({ questionTimeoutMs: Infinity });
    const client = await gateway.connect({ onElicit: () => sleep(20).then(() => accept('a')) });
    expect(textOf(await client.callTool('ask', { question: 'q' }))).toBe('q: a');
  });

  test('a Store that once failed to subscribe does not fail the questions after it', async () => {
    const gateway = await startGateway({ servers: { old: oldServer().upstream }, onError() {} });
    const client = await gateway.connect({ onElicit: () => accept('a') });
    const subscribe = vi.spyOn(MemoryStore.prototype, 'subscribe').mockRejectedValueOnce(new Error('It is away.'));
    onTestFinished(() => subscribe.mockRestore());
    expect((await client.callTool('ask', { question: 'q' })).isError).toBe(true);
    expect(textOf(await client.callTool('ask', { question: 'q' }))).toBe('q: a');
  });

  test('an answer that is sent twice runs the call once', async () => {
    const { gateway, old } = await inFront();
    const client = await rawClient(gateway.url, MODERN, ASKABLE);
    const params = { name: 'ask', arguments: { question: 'q' } };
    const { requestState } = (await client.ask('tools/call', params)).result;
    const answer = async () =>
      textOf((await client.ask('tools/call', { ...params, requestState, inputResponses: { q1: accept('a') } })).result);
    expect([await answer(), await answer(), old.pids('ask').length]).toEqual([
      'q: a',
      expect.stringContaining('answered already'),
      1,
    ]);
  });
});

describe('an upstream that fails', () => {
  test('a call that kills it has an unknown outcome and is not repeated, and the next call finds it restarted', async () => {
    const { gateway, old } = await inFront();
    const client = await gateway.connect();
    const reply = await client.callTool('crash');
    expect([reply.isError, textOf(reply)]).toEqual([true, expect.stringContaining('outcome is unknown')]);
    expect(textOf(reply)).not.toContain('old-server.mjs');
    expect(isAlive(Number(textOf(await client.callTool('pid'))))).toBe(true);
    expect(old.pids('crash')).toHaveLength(1);
  });

  test('one that cannot start leaves the others working, is tried ever less often, and is announced when it is back', async () => {
    const old = oldServer();
    old.break();
    const upstream = { ...old.upstream, protocolVersion: LEGACY };
    const began = Date.now();
    const gateway = await startGateway({
      servers: { old: upstream, desk: { server: desk().server, includeTools: ['zoned'] } },
    });
    const client = await gateway.connect();
    await expect.poll(() => old.pids('start').length).toBeGreaterThanOrEqual(4);
    expect(Date.now() - began).toBeGreaterThan(75 + 150 + 300);
    expect((await client.listTools()).map(({ name }) => name)).toEqual(['desk__zoned']);
    await expect(client.callTool('old__pid')).rejects.toThrow('nothing was run');
    expect(gateway.warnings).toContainEqual(expect.stringContaining('no DB_URL'));

    const back = gate<unknown>();
    await client.watch({ toolsListChanged: true }, back.open);
    old.mend();
    await back.opened;
    expect((await client.listTools()).map(({ name }) => name)).toContain('old__pid');
  });

  test('a call that stays silent is cancelled, with an unknown outcome', async () => {
    const { gateway, old } = await inFront({ timeoutMs: 100 });
    expect(textOf(await (await gateway.connect()).callTool('stubborn'))).toMatch(
      /did not answer in time.*outcome is unknown/,
    );
    await expect.poll(() => old.pids('cancelled')).toHaveLength(1);
  });
});
