import { checkKeys } from '../../protocol/check-keys.ts';
import { TielineError } from '../../protocol/errors.ts';
import type { TaskOptions } from '../source.ts';

export interface TaskSettings {
  /** Whether a process that serves clients also runs tasks. With false, call `server.work()` elsewhere. Default true. */
  readonly worker: boolean;
  /** How many tasks one process runs at a time. Default 16. */
  readonly concurrency: number;
  /** How long after its creation a task, with its result, is kept. Default 24 hours. */
  readonly ttlMs: number;
  /** How often clients are asked to poll. Default 1 second. */
  readonly pollIntervalMs: number;
  /** How often a task is taken up again after its worker died, before it counts as failed. Default 3. */
  readonly recoveries: number;
}

const DEFAULTS: TaskSettings = {
  worker: true,
  concurrency: 16,
  ttlMs: 86_400_000,
  pollIntervalMs: 1000,
  recoveries: 3,
};

/** Checks the settings that are given, and takes the rest from `base`. */
export function resolveTaskSettings(given: Partial<TaskSettings> = {}, base = DEFAULTS): TaskSettings {
  checkKeys(given, Object.keys(DEFAULTS));
  const worker = given.worker ?? base.worker;
  if (typeof worker !== 'boolean') throw new TielineError('INVALID_OPTION', '`tasks.worker` must be true or false.');
  const whole = (name: Exclude<keyof TaskSettings, 'worker'>, least: number): number => {
    const value = given[name] ?? base[name];
    if (Number.isSafeInteger(value) && value >= least) return value;
    throw new TielineError('INVALID_OPTION', `\`tasks.${name}\` must be a whole number, ${least} or more.`);
  };
  return {
    worker,
    concurrency: whole('concurrency', 1),
    ttlMs: whole('ttlMs', 1),
    pollIntervalMs: whole('pollIntervalMs', 1),
    recoveries: whole('recoveries', 0),
  };
}

/** A misspelt `start` would otherwise make a task before the questions that were meant to come first. */
export function checkTaskOptions(options: TaskOptions): void {
  checkKeys(options, ['required', 'retries', 'start']);
  const { required = false, retries = 0, start = 'immediate' } = options;
  if (typeof required !== 'boolean') throw new Error('`task.required` must be true or false.');
  if (!Number.isSafeInteger(retries) || retries < 0)
    throw new Error('`task.retries` must be a whole number, 0 or more.');
  if (start !== 'immediate' && start !== 'manual') throw new Error("`task.start` must be 'immediate' or 'manual'.");
}
