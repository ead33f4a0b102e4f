import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createHost, type Host } from 'tieline/host';
import { printTable, printTarget } from '../harness/report.ts';
import type { Section } from '../harness/section.ts';

const pathOf = (name: string): string => fileURLToPath(new URL(`../servers/${name}`, import.meta.url));

function rowsOf(name: string, separator: string): string[][] {
  const lines = readFileSync(pathOf(name), 'utf8').split('\n');
  return lines.filter((line) => line && !line.startsWith('#')).map((line) => line.split(separator));
}

/** Starts one process for each service, each of which waits for its time before it serves. */
async function start(waitsMs: ReadonlyMap<string, number>): Promise<{ host: Host; ms: number }> {
  const servers = Object.fromEntries(
    [...waitsMs].map(([name, ms]) => [
      name,
      { command: process.execPath, args: [pathOf('service.mjs'), name, `${ms}`] },
    ]),
  );
  const startedAt = performance.now();
  const host = await createHost({ servers, startupWaitMs: Number.POSITIVE_INFINITY });
  const ms = performance.now() - startedAt;
  if (host.tools.length === waitsMs.size * 50) return { host, ms };
  await host.close();
  throw new Error(`Tools are missing. ${host.servers.flatMap(({ reason }) => reason ?? []).join(' ')}`);
}

async function measureSearch(host: Host): Promise<void> {
  const sizeOf = (value: unknown): number => JSON.stringify(value).length;
  const full = sizeOf(host.tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })));
  const offered = sizeOf(host.modelTools());
  const queries = rowsOf('service-queries.txt', ' | ').filter(([wanted]) =>
    host.tools.some(({ name }) => name === wanted),
  );
  let largest = 0;
  const rows = [];
  for (const [column, wording] of ['keywords', "a user's words"].entries()) {
    const ranks: number[] = [];
    for (const [wanted, ...wordings] of queries) {
      const query = wordings[column] ?? '';
      ranks.push((await host.search(query)).findIndex(({ name }) => name === wanted));
      largest = Math.max(largest, (await host.call('search_tools', { query })).text.length);
    }
    rows.push([
      wording,
      ranks.length,
      ranks.filter((rank) => rank === 0).length,
      ranks.filter((rank) => rank >= 0).length,
    ]);
  }
  printTable(['model-labelled queries', 'asked', 'first hit', 'in the first five'], rows);
  printTable(
    ['definitions', 'characters'],
    [
      ['the full list', full],
      ["the host's own tools", offered],
      ['the largest search result', largest],
    ],
  );
  printTarget('own tools and one search / full list', (offered + largest) / full, { atMost: 0.1 });
}

export default {
  title: 'a host with 20 servers of 50 tools',
  async run({ quick }) {
    const names = rowsOf('services.txt', ':')
      .map(([name = '']) => name)
      .slice(0, quick ? 4 : undefined);
    const waitsMs = new Map(names.map((name, index) => [name, (index + 1) * 100]));
    const eager = await start(new Map(names.map((name) => [name, 0])));
    await eager.host.close();
    const waiting = await start(waitsMs);
    await using host = waiting.host;

    const slowest = Math.max(...waitsMs.values());
    printTable(
      ['start-up', 'ms'],
      [
        ['with no waits: the CPU alone', eager.ms],
        ['with waits', waiting.ms],
        ['the slowest wait', slowest],
        ['the sum of the waits', [...waitsMs.values()].reduce((sum, ms) => sum + ms)],
      ],
    );
    printTarget('with waits / (slowest wait + CPU alone)', waiting.ms / (slowest + eager.ms), { atMost: 1.1 });
    await measureSearch(host);
  },
} satisfies Section;
