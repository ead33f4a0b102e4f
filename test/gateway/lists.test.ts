import { Server } from 'tieline';
import { expect, test } from 'vitest';
import { connectOfficial } from '../support/official-clients.ts';
import { desk, oldServer, startGateway, textOf } from './rig.ts';

/** The server as an upstream, and the methods of the requests that it gets. */
function counted(server: Server) {
  const methods: string[] = [];
  server.use((call, next) => {
    methods.push(call.method);
    return next(call);
  });
  return { upstream: { server }, count: (method: string) => methods.filter((each) => each === method).length };
}

test('a list of many pages is fetched from the upstream once, and anew for the next first page', async () => {
  const server = new Server({ name: 'many', version: '1.0.0', pageSize: 10 });
  for (let n = 0; n < 50; n++) server.tool(`tool_${n}`, {}, () => n);
  const { upstream, count } = counted(server);
  const client = await (await startGateway({ servers: { upstream }, pageSize: 10 })).connect();
  expect([(await client.listTools()).length, count('tools/list')]).toEqual([50, 5]);
  await client.request('tools/list');
  expect(count('tools/list')).toBe(10);
});

test('a URI with no prefix is looked up in the known lists, and in new ones only if they lack it', async () => {
  const { server } = desk('a');
  const quiet = new Server({ name: 'quiet', version: '1.0.0', changeNotices: false });
  quiet.resource('quiet://first', {}, () => 'first');
  const { upstream, count } = counted(quiet);
  const client = await (await startGateway({ servers: { a: server, quiet: upstream } })).connect();
  for (let n = 0; n < 3; n++) await client.request('resources/read', { uri: 'desk://only/a' });
  expect(count('resources/list')).toBe(1);
  quiet.resource('quiet://later', {}, () => 'later');
  expect((await client.readResource('quiet://later')).contents).toMatchObject([{ text: 'later' }]);
});

test('the official client can call a tool that runs only as a task, also on a process that it has not listed', async () => {
  const gateway = await startGateway({ servers: { old: oldServer().upstream }, perCaller: true, maxConnections: 1 });
  await using peer = await connectOfficial('2025-11-25', gateway.url);
  await using other = await connectOfficial('2025-11-25', gateway.url);
  await peer.client.listTools();
  // This takes the one connection, so the call below gets a new process.
  await other.callTool('pid');
  expect(textOf(await peer.callTool('slow'))).toBe('done as a task');
});

test('a filter that matches no tool of any upstream that has it is pointed out, once', async () => {
  const servers = {
    a: { server: desk('a').server, excludeTools: ['a__wait', 'Report', 'pid'] },
    old: { ...oldServer().upstream, excludeTools: ['pid'], includeTools: ['*', 'job'] },
  };
  const gateway = await startGateway({ servers });
  const client = await gateway.connect();
  for (let n = 0; n < 2; n++) await client.request('tools/list');
  expect(gateway.warnings).toEqual(['The filter "Report" matches no tool.', 'The filter "job" matches no tool.']);
});

test("a warning has a code, and one of the gateway's client keeps its own", async () => {
  const twice = desk().server.use(async (call, next) => {
    const result: any = await next(call);
    return call.method === 'tools/list' ? { ...result, tools: [result.tools[0], result.tools[0]] } : result;
  });
  const warnings = new Set<string>();
  const gateway = await startGateway({
    servers: { a: { server: twice, excludeTools: ['absent'] } },
    onWarning: ({ code, server }) => warnings.add(`${code} ${server}`),
  });
  await (await gateway.connect()).listTools();
  expect([...warnings]).toEqual(['DUPLICATE_ITEM a', 'UNMATCHED_FILTER undefined']);
});
