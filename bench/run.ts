// npm run bench -- [SECTION…] [--quick] [--rounds N] [--seconds N] [--only NAME,NAME] [--profile FOLDER]
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { basename } from 'node:path';
import { parseArgs } from 'node:util';
import type { Section, Settings } from './harness/section.ts';
import { stopAll } from './harness/subject.ts';

const folder = new URL('sections/', import.meta.url);
const known = readdirSync(folder)
  .filter((file) => file.endsWith('.ts'))
  .map((file) => basename(file, '.ts'));

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: 'boolean', default: false },
    rounds: { type: 'string' },
    seconds: { type: 'string' },
    only: { type: 'string' },
    profile: { type: 'string' },
  },
});

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

const settings: Settings = {
  quick: values.quick,
  rounds: Number(values.rounds ?? (values.quick ? 1 : 11)),
  seconds: Number(values.seconds ?? (values.quick ? 0.2 : 0.5)),
  only: values.only?.split(','),
  profile: values.profile,
};
if (!(settings.rounds >= 1 && settings.seconds > 0)) refuse('--rounds and --seconds take a positive number.');
const unknown = positionals.find((name) => !known.includes(name));
if (unknown) refuse(`There is no section "${unknown}". The sections are: ${known.join(', ')}.`);

console.log(`Node ${process.versions.node}, ${availableParallelism()} × ${cpus()[0]?.model}.`);
if (settings.quick) console.log('A quick run shows that the benchmark works. Its figures mean little.');

for (const name of positionals.length > 0 ? positionals : known) {
  const section: Section = (await import(new URL(`${name}.ts`, folder).href)).default;
  console.log(`\n## ${name}: ${section.title}`);
  try {
    await section.run(settings);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  } finally {
    await stopAll();
  }
}
