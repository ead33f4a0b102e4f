// A loopback stand-in for the OpenAI (Responses and Chat Completions), Anthropic and Gemini APIs. A script plays the
// model. Requests that those APIs are known to refuse get status 400, by rules that share no code with the product.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { anthropic } from './model-apis/anthropic.ts';
import type { ModelRequest, Reply } from './model-apis/api.ts';
import { google } from './model-apis/google.ts';
import { openaiChat, openaiResponses } from './model-apis/openai.ts';

export const API_KEY = 'stand-in-key';

/** A model name for each API. */
export const MODELS = [
  'openai:gpt-5-mini',
  'anthropic:claude-sonnet-4-5',
  'google:gemini-3-flash',
  'openai-compatible:local',
];

/**
 * @example
 * await using model = await startModel(({ results }) => results.length ? { text: 'Done.' } : { calls: [['shop__check_stock', { sku }]] });
 * await createAgent({ model: 'openai:gpt-5-mini', ...model.options, servers });
 */
export async function startModel(script: (request: ModelRequest) => Reply | Promise<Reply>) {
  const requests: ModelRequest[] = [];
  const refusals: string[] = [];
  let serial = 0;

  const server = createServer(async (incoming, response) => {
    const api = [openaiResponses, openaiChat, anthropic, google].find(({ path }) => path.test(incoming.url!))!;
    const answer = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    const refuse = (status, message) =>
      answer(status, {
        type: 'error',
        error: { type: 'invalid_request_error', status: 'INVALID_ARGUMENT', message, code: status },
      });
    let request: ModelRequest;
    try {
      if (api.key && api.key(incoming.headers) !== API_KEY) return refuse(401, 'The API key is not valid.');
      const body: any = await json(incoming);
      request = { ...api.read(body), body, step: requests.length };
    } catch (error) {
      refusals.push((error as Error).message);
      return refuse(400, (error as Error).message);
    }
    requests.push(request);
    const { text = '', calls = [], error, tokens = 10, truncated = false } = await script(request);
    if (error) return refuse(400, error);
    const turn = {
      text,
      tokens,
      truncated,
      calls: calls.map(([name, args = {}, id = `call_${++serial}`]) => ({ id, name, args })),
    };
    if (!request.body.stream && !incoming.url!.includes(':stream')) return answer(200, api.whole(turn));
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of api.events(turn)) response.write(`data: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const baseUrl = `http://127.0.0.1:${(server.address() as any).port}/v1`;
  const close = async () => {
    server.close().closeAllConnections();
    await once(server, 'close');
  };
  return {
    baseUrl,
    /** For `createAgent`. */
    options: { baseUrl, apiKey: API_KEY },
    /** For a command. */
    env: { OPENAI_API_KEY: API_KEY, ANTHROPIC_API_KEY: API_KEY, GOOGLE_GENERATIVE_AI_API_KEY: API_KEY },
    requests,
    refusals,
    close,
    [Symbol.asyncDispose]: close,
  };
}
