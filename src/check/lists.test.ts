import { expect, test } from 'vitest';
import { checkLists } from './lists.ts';

test('a list with more findings than a function can take arguments is judged whole', async () => {
  const tools = Array.from({ length: 50_000 }, (_, n) => ({ name: `tool ${n}` }));
  const client: any = { capabilities: { tools: {} }, request: async () => ({ tools }) };
  const { findings } = await checkLists(client);
  expect(findings.filter(({ id }) => id === 'tool-name')).toHaveLength(tools.length);
});
