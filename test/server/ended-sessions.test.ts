import { Server, serve } from 'tieline';
import { rateLimit } from 'tieline/guards';
import { expect, it, onTestFinished } from 'vitest';
import { POST_HEADERS, rawClient } from '../support/raw-http.ts';

it('leaves the memory Store to its other users, however many sessions have ended', async () => {
  const server = new Server({ name: 'shop', version: '1', limits: { storeBytes: 4000 } });
  server.use(rateLimit({ limit: 1, windowMs: 60_000 })).tool('hello', {}, () => 'Hello.');
  const { url, close } = await serve(server, { port: 0 });
  onTestFinished(close);
  const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'brief', version: '1' } };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params });

  for (let n = 0; n < 30; n++) {
    const opened = await fetch(url!, { method: 'POST', headers: POST_HEADERS, body });
    await opened.text();
    const headers = { 'mcp-session-id': opened.headers.get('mcp-session-id')! };
    expect((await fetch(url!, { method: 'DELETE', headers })).ok).toBe(true);
  }
  expect(await (await rawClient(url!)).say('hello')).toBe('Hello.');
});
