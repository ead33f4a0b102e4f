import { within } from '../../protocol/timers.ts';
import type { TaskRunner } from '../../store/backend.ts';
import type { Core } from '../core.ts';
import { jobOf, type TaskRecord } from './record.ts';
import { type RunRules, TaskRun, WIND_DOWN_MS } from './run.ts';

/** A task that has been quiet for this long may have lost its job. */
const QUIET_MS = 3000;
/** Adding a job is a write, so a client that polls does not cause one each time. */
const RESTORE_EVERY_MS = 10_000;

/** This server's queue: it adds jobs, takes them, and stops in good order. */
export class TaskWorker {
  readonly #core: Core;
  readonly #runner: TaskRunner;
  readonly #rules: RunRules;
  readonly #runs = new Set<TaskRun>();
  /** The jobs that have been added again since `#restoredSince`. */
  readonly #restored = new Set<string>();
  #restoredSince = 0;
  #working: Promise<() => Promise<void>> | undefined;
  #stopping: Promise<void> | undefined;

  constructor(core: Core, runner: TaskRunner, recoveries: number) {
    this.#core = core;
    this.#runner = runner;
    this.#rules = { recoveries };
  }

  /** Only for a new task. Were the next job of an old one refused, full queues would never empty. */
  async checkRoom(): Promise<void> {
    await this.#runner.checkRoom?.(this.#core.info.name);
  }

  /** Makes sure that a task that is working has its job. To do so twice is harmless. */
  async enqueue(record: TaskRecord): Promise<void> {
    if (record.task.status !== 'working') return;
    await this.#runner.enqueue(this.#core.info.name, jobOf(record), record.delayMs);
  }

  /**
   * Adds a quiet task's job again, in case it has none. A replica may die between storing an answer and adding the job.
   * And a worker that was taken for dead may claim the task after its successor, who then ends the job that both had.
   */
  restoreJob(record: TaskRecord): void {
    const now = Date.now();
    if (record.task.status !== 'working' || now - Date.parse(record.task.lastUpdatedAt) < QUIET_MS) return;
    if (now - this.#restoredSince >= RESTORE_EVERY_MS) {
      this.#restored.clear();
      this.#restoredSince = now;
    }
    if (this.#restored.has(jobOf(record))) return;
    this.#restored.add(jobOf(record));
    this.enqueue(record).catch(() => {});
  }

  async start(concurrency: number): Promise<void> {
    this.#working ??= this.#runner.work(this.#core.info.name, concurrency, (job) => this.#perform(job));
    await this.#working;
  }

  /** Lets running tasks finish for `limits.drainMs`, and then hands the rest back for another worker. */
  async stop(): Promise<void> {
    if (this.#working) this.#stopping = this.#drain(this.#working.then((stop) => stop()));
    this.#working = undefined;
    await this.#stopping;
  }

  async #drain(stopped: Promise<void>): Promise<void> {
    if (await within(this.#core.limits.drainMs, stopped)) return;
    for (const run of this.#runs) run.handBack();
    await within(2 * WIND_DOWN_MS, stopped);
  }

  async #perform(job: string): Promise<void> {
    const run = new TaskRun(this.#core, this.#rules, job);
    this.#runs.add(run);
    try {
      const unfinished = await run.perform();
      if (unfinished) await this.enqueue(unfinished);
    } catch (error) {
      this.#core.report(error);
      throw error;
    } finally {
      this.#runs.delete(run);
      if (this.#rules.suspect === run) this.#rules.suspect = undefined;
    }
  }
}
