import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { cpuRatio, printTable, printTarget } from '../harness/report.ts';
import { interleave } from '../harness/rounds.ts';
import { chosen, type Section, type Settings } from '../harness/section.ts';
import { IN_FLIGHT, serverFile } from '../harness/servers.ts';
import { start, startHttp, stopAll } from '../harness/subject.ts';

const CALLER = new URL('../clients/caller.mjs', import.meta.url);
const LARGE = new URL('../servers/large.mjs', import.meta.url);
const MODERN = '2026-07-28';

interface Caller {
  readonly name: string;
  /** Has the client's process do a job, and gives the time that it took and the CPU that it used. */
  run(job: object): Promise<{ seconds: number; cpuUs: number }>;
}

function startCaller(name: string, target: string, revision: string, settings: Settings): Caller {
  const subject = start(CALLER, [name, target, revision], settings);
  const lines = createInterface(subject.child.stdout)[Symbol.asyncIterator]();
  return {
    name,
    async run(job) {
      const before = await subject.cpu();
      subject.child.stdin.write(`${JSON.stringify(job)}\n`);
      const { value, done } = await lines.next();
      if (done) throw new Error(`The client ${name} exited while being measured.`);
      return { seconds: Number(value), cpuUs: (await subject.cpu()) - before };
    },
  };
}

async function smallCalls(revision: string, settings: Settings): Promise<void> {
  const { url } = await startHttp(serverFile('tieline'), ['http']);
  const callers = chosen(['tieline', 'official'], settings).map((name) =>
    startCaller(name, url.href, revision, settings),
  );
  const job = { job: 'stock', inFlight: IN_FLIGHT.http };
  for (const { run } of settings.quick ? [] : callers) await run({ ...job, calls: 8000 });
  const calls = settings.quick ? 200 : 3000;
  const costs = await interleave(callers, settings, async ({ run }) => {
    const { seconds, cpuUs } = await run({ ...job, calls });
    return { cpuUs: cpuUs / calls, callsPerSecond: calls / seconds };
  });
  await stopAll();
  printTable(
    [revision, 'client CPU µs a call', 'calls a second'],
    [...costs].map(([name, { cpuUs, callsPerSecond }]) => [name, cpuUs, callsPerSecond]),
  );
  printTarget('official / tieline', cpuRatio(costs, 'official', 'tieline'), { atLeast: 5 });
}

async function largeResults(settings: Settings): Promise<void> {
  const { url } = await startHttp(LARGE, ['http']);
  const http = startCaller('tieline', url.href, MODERN, settings);
  const stdio = startCaller('tieline', fileURLToPath(LARGE), MODERN, settings);
  const megabytes = settings.quick ? [1, 3] : [3, 10, 30];
  const rows: [string, ...number[]][] = [];
  for (const [way, caller, stream] of [
    ['HTTP, JSON', http, false],
    ['HTTP, event stream', http, true],
    ['stdio', stdio, false],
  ] as const) {
    const sizes = megabytes.map((size) => ({ name: `${size}`, size }));
    const times = await interleave(sizes, settings, async ({ size }) => {
      const { seconds } = await caller.run({ job: 'large', bytes: size * 1_000_000, stream });
      return { msPerMegabyte: (seconds * 1000) / size };
    });
    rows.push([way, ...[...times.values()].map(({ msPerMegabyte }) => msPerMegabyte)]);
  }
  printTable(['ms for each MB of a result', ...megabytes.map((size) => `${size} MB`)], rows);
  for (const [way, ...each] of rows)
    printTarget(`${way}, largest / smallest`, Number(each.at(-1)) / Number(each[0]), { atMost: 2 });
}

export default {
  title: `the client, calling a tool over Streamable HTTP with ${IN_FLIGHT.http} calls in flight, and taking large results`,
  async run(settings) {
    for (const revision of [MODERN, '2025-11-25']) await smallCalls(revision, settings);
    await largeResults(settings);
  },
} satisfies Section;
