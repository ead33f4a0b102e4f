import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parsePairs, typedArguments } from '../arguments/typed-arguments.ts';
import { splitCommandLine } from '../command-line.ts';
import { commandForRun } from './command-for-run.ts';

const properties = { text: { type: 'string' }, count: { type: 'integer' }, list: { type: 'array' }, anything: {} };
const inputSchema = { type: 'object', properties };
const call = (args, name = 'echo') => ({ server: 'node shop.js', kind: 'tool' as const, name, args });

test('plain arguments become pairs, and the values of headers and variables stay out', () => {
  const flags = { protocol: '2025-03-26' as const, env: { KEY: 'secret' }, header: { 'x-key': 'secret' } };
  expect(commandForRun(call({ text: '007', count: 2 }), inputSchema, flags)).toBe(
    "tieline call 'node shop.js' echo text=007 count=2 --protocol 2025-03-26 --env KEY --header 'x-key: VALUE'",
  );
});

test('a name that looks like a flag is not read as one', () => {
  expect(commandForRun(call({}, '--yes'), inputSchema)).toBe("tieline call -- 'node shop.js' --yes");
});

test('whatever the arguments, the command reads the same ones back, and holds no control character', () => {
  const values = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.string({ unit: 'binary-ascii' }),
    fc.constantFrom('1', 'true'),
  );
  const holds = fc.property(fc.dictionary(fc.constantFrom(...Object.keys(properties), 'a b'), values), (made) => {
    const args = JSON.parse(JSON.stringify(made));
    const line = commandForRun(call(args), inputSchema);
    const words = splitCommandLine(line, 'linux').args.slice(3);
    const tool = { name: 'echo', inputSchema };
    expect(words[0] === '--args' ? JSON.parse(words[1]!) : typedArguments(tool, parsePairs(words))).toEqual(args);
    expect(line).not.toMatch(/\p{Cc}/u);
  });
  fc.assert(holds, { seed: 8, numRuns: 300 });
});
