// The server that wrote fixtures/{server,replicas,guards,queue}-1.json. Its names and questions are part of the
// samples, so they never change.
import { readFileSync } from 'node:fs';
import { fetchHandler, Server } from 'tieline';
import { apiKeys } from 'tieline/auth';
import { POST_HEADERS } from '../support/raw-http.ts';

export const SECRETS = ['a secret that sealed the samples, and guards nothing'];
export const CAPABILITIES = { elicitation: {}, extensions: { 'io.modelcontextprotocol/tasks': {} } };
const KEY = 'a-key-for-the-samples-and-nothing-else';

export const readSample = (name) => JSON.parse(readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8'));

/** Each step gives `label`, so a result shows which process ran it. */
export function archive(label: string, options) {
  const server = new Server({ name: 'archive', version: '1', ...options });
  const steps = [];
  const input = { type: 'object', properties: { size: { type: 'number' } } };
  const handler = async ({ size = 0 }, ctx) => {
    const step = (name) => ctx.once(name, ({ idempotencyKey }) => steps.push(idempotencyKey) && label.padEnd(size));
    const before = await step('before');
    return (await ctx.confirm('Go on?')) && { before: before.trim(), after: (await step('after')).trim() };
  };
  server.tool('ask', { input }, handler);
  server.tool('task', { input, task: true }, handler);
  server.tool('talk', {}, (_args, ctx) => {
    ctx.log('debug', 'talking');
    return { label, client: ctx.client.info.name };
  });
  const news = server.resource('archive://news', {}, () => 'news');
  const handle = fetchHandler(server, { auth: apiKeys({ keeper: KEY }) });

  const send = (method, headers, body?, path = '/mcp') =>
    handle(
      new Request(`http://localhost${path}`, {
        method,
        headers: { ...POST_HEADERS, authorization: `Bearer ${KEY}`, ...headers },
        body: body && JSON.stringify(body),
      }),
    );
  async function modern(method, params) {
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': CAPABILITIES,
      'io.modelcontextprotocol/clientInfo': { name: 'sample', version: '1' },
    };
    const headers = {
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': method,
      'mcp-name': params.name ?? params.taskId,
      accept: 'application/json',
    };
    const { result, error } = await (
      await send('POST', headers, { jsonrpc: '2.0', id: 1, method, params: { ...params, _meta } })
    ).json();
    return result ?? error;
  }
  const legacy = (session, method, params) =>
    send('POST', session && { 'mcp-session-id': session }, { jsonrpc: '2.0', id: 1, method, params });
  return { server, steps, news, send, modern, legacy, close: handle.close };
}

/** Reads a stream of events. The function resolves to the next match of its pattern. */
export function reading(response: Response) {
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let text = '';
  return async (pattern: RegExp): Promise<RegExpExecArray> => {
    for (;;) {
      const match = pattern.exec(text);
      if (match) {
        text = text.slice(match.index + match[0].length);
        return match;
      }
      const { value, done } = await reader.read();
      if (done) throw new Error(`The stream ended without ${pattern}: ${text}`);
      text += value;
    }
  };
}
