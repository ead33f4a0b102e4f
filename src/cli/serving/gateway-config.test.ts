import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Option } from 'commander';
import { expect, onTestFinished, test } from 'vitest';
import { collect, collectPairsOf } from '../flag-values.ts';
import { readGatewayConfig } from './gateway-config.ts';
import { prepareServing } from './serve-flags.ts';

const general = [
  new Option('--include-tool <pattern>', 'repeatable').argParser(collect),
  new Option('--rename <old=new>', 'repeatable').argParser(collectPairsOf('--rename')),
];

async function flagsOf(gateway: object): Promise<object> {
  const folder = mkdtempSync(join(tmpdir(), 'tieline-config-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'mcp.json'), JSON.stringify({ gateway }));
  return (await readGatewayConfig(join(folder, 'mcp.json'), { general, perServer: [] })).flags;
}

test('an empty list means none, and not the default', async () => {
  expect(await flagsOf({ includeTools: [] })).toEqual({ includeTool: [] });
});

test('empty lists for HTTP are no fault on stdio, and an empty list of keys opens no port', async () => {
  const none = { origin: [], allowedHost: [], scope: [], apiKeyEnv: [], allowAnonymous: false };
  expect((await prepareServing(none)).serverOptions).toEqual({});
  await expect(prepareServing({ ...none, port: 0 })).rejects.toThrow('There are no keys');
});

test('a null in an object is refused, and does not become the text "null"', async () => {
  await expect(flagsOf({ rename: { find: null } })).rejects.toThrow('It must be text');
});
