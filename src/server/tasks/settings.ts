import { badOption, checkKeys, checkType, checkWhole } from '../../protocol/option-checks.ts';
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

export function resolveTaskSettings(given: Partial<TaskSettings> = {}): TaskSettings {
  checkKeys(given, ['worker', 'concurrency', 'ttlMs', 'pollIntervalMs', 'recoveries']);
  const { worker = true, concurrency = 16, ttlMs = 86_400_000, pollIntervalMs = 1000, recoveries = 3 } = given;
  checkType('boolean', { 'tasks.worker': worker });
  checkWhole('tasks.concurrency', concurrency, 1);
  checkWhole('tasks.ttlMs', ttlMs, 1);
  checkWhole('tasks.pollIntervalMs', pollIntervalMs, 1);
  checkWhole('tasks.recoveries', recoveries, 0);
  return { worker, concurrency, ttlMs, pollIntervalMs, recoveries };
}

/** A misspelt `start` would otherwise make a task before the questions that were meant to come first. */
export function checkTaskOptions(options: TaskOptions): void {
  if (typeof options !== 'object') throw badOption('task', options, 'Give true, or an object of options.');
  checkKeys(options, ['required', 'retries', 'start']);
  const { required, retries = 0, start = 'immediate' } = options;
  checkType('boolean', { 'task.required': required });
  checkWhole('task.retries', retries, 0);
  if (start !== 'immediate' && start !== 'manual') throw badOption('task.start', start, 'Choose immediate or manual.');
}
