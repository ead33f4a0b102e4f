// Runs one scenario, for run.ts: scenario.ts NAME SEED
import { stopAll } from '../../bench/harness/subject.ts';
import { breaches, verdict } from './rig.ts';

const [name, seed] = process.argv.slice(2);
try {
  await (await import(`./${name}.ts`)).default(Number(seed));
} catch (error) {
  verdict(false, `${name} failed: ${error.stack}`);
}
await stopAll();
process.exit(breaches.length > 0 ? 1 : 0);
