import { ErrorCode, ProtocolError } from '../../protocol/errors.ts';
import type { Notification } from '../../protocol/json-rpc.ts';
import { aborted, within } from '../../protocol/timers.ts';
import type { StoredRecord } from '../../store/record.ts';
import type { Store } from '../../store/store.ts';
import type { Core } from '../core.ts';
import { patientStore } from './patient-store.ts';
import { nextTurn, REREAD_MS, readJob, type TaskRecord, taskRecord, withState } from './record.ts';
import { type Change, failed, PAUSE_MS, replay } from './replay.ts';

/** How long a handler whose signal has aborted may keep its place in the worker. */
export const WIND_DOWN_MS = 2000;
const PROGRESS_EVERY_MS = 200;
/** A task that has been through this many crashes may be their cause. */
const SUSPECT_AT_CRASHES = 2;

export interface RunRules {
  readonly recoveries: number;
  /** The one run in this process whose task is a suspect. */
  suspect?: TaskRun;
}

/** One job: it takes the task over, replays its call, and records how that ended. */
export class TaskRun {
  readonly #id = crypto.randomUUID();
  /** The handler's signal, which does not abort for a handler that ends by itself. */
  readonly #abort = new AbortController();
  readonly #ended = new AbortController();
  readonly #core: Core;
  readonly #rules: RunRules;
  readonly #store: Store;
  readonly #stored: StoredRecord<TaskRecord>;
  readonly #taskId: string;
  readonly #turn: number;
  #statusMessage: string | undefined;
  #statusTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(core: Core, rules: RunRules, job: string) {
    ({ taskId: this.#taskId, turn: this.#turn } = readJob(job));
    this.#core = core;
    this.#rules = rules;
    this.#store = patientStore(core.store, this.#abort.signal);
    this.#stored = taskRecord(this.#store, this.#taskId);
  }

  /** Resolves to the task's record if it needs another job. If it rejects, this job has to come again. */
  async perform(): Promise<TaskRecord | undefined> {
    const claimed = await this.#stored.update((current) => this.#claim(current));
    const record = claimed && this.#owns(claimed) ? await this.#run(claimed) : claimed;
    return record?.task.status === 'working' && record.turn !== this.#turn ? record : undefined;
  }

  /** Stops the handler and leaves the task to another worker. That is no crash. */
  handBack(): void {
    this.#abort.abort();
  }

  #claim(record: TaskRecord | undefined): TaskRecord | undefined {
    if (record?.turn !== this.#turn || record.task.status !== 'working' || this.#owns(record)) return undefined;
    const crashes = record.crashes + Number(record.run !== undefined);
    const free: TaskRecord = { ...record, run: undefined, crashes };
    if (crashes > this.#rules.recoveries) {
      const message = `The task was given up after ${crashes} of its workers died. Its effects may be partly done.`;
      return failed(new ProtocolError(ErrorCode.InternalError, message))(free);
    }
    // The tasks of a dead worker come back together. Kept together, all would fail with the one that kills workers.
    if (crashes >= SUSPECT_AT_CRASHES) {
      this.#rules.suspect ??= this;
      if (this.#rules.suspect !== this) return nextTurn(free, PAUSE_MS);
    }
    return { ...free, run: this.#id };
  }

  async #run(record: TaskRecord): Promise<TaskRecord | undefined> {
    this.#abortWhenReplaced().catch(this.#core.report);
    const notify = (notification: Notification): void => this.#notice(notification);
    const replayed = replay(this.#core, this.#store, record, { cancellation: this.#abort, notify });
    const stopped = aborted(this.#abort.signal).then(async (): Promise<Change> => {
      await within(WIND_DOWN_MS, replayed);
      return nextTurn;
    });
    const change = await Promise.race([replayed, stopped]).finally(() => {
      this.#ended.abort();
      clearTimeout(this.#statusTimer);
    });
    // A handler that was told to stop may return early, and what it returns then is not the task's result.
    const outcome: Change = this.#abort.signal.aborted ? nextTurn : change;
    return this.#write((current) => ({ ...outcome(current), run: undefined }));
  }

  /** Writes only while the task is still this run's. */
  #write(change: Change): Promise<TaskRecord | undefined> {
    return this.#stored.update((current) => (current && this.#owns(current) ? change(current) : undefined));
  }

  #owns(record: TaskRecord | undefined): boolean {
    return record?.run === this.#id && record.task.status === 'working';
  }

  /** The task may be cancelled, expire, or go to another worker that took this one for dead. */
  async #abortWhenReplaced(): Promise<void> {
    for await (const record of this.#stored.watch(this.#ended.signal, REREAD_MS)) {
      if (!this.#owns(record) && !this.#ended.signal.aborted) this.#abort.abort();
    }
  }

  #notice({ method, params = {} }: Notification): void {
    if (method === 'notifications/message') console.error(JSON.stringify({ taskId: this.#taskId, ...params }));
    if (method !== 'notifications/progress' || this.#ended.signal.aborted) return;
    const { message, progress, total } = params;
    this.#statusMessage = String(message ?? (total === undefined ? progress : `${progress} of ${total}`));
    this.#statusTimer ??= setTimeout(() => void this.#writeStatus(), PROGRESS_EVERY_MS);
  }

  /** One write at a time, however fast the handler reports and however long the Store takes. */
  async #writeStatus(): Promise<void> {
    const statusMessage = this.#statusMessage;
    await this.#write((current) => withState(current, { status: 'working', statusMessage })).catch(() => {});
    const behind = statusMessage !== this.#statusMessage && !this.#ended.signal.aborted;
    this.#statusTimer = behind ? setTimeout(() => void this.#writeStatus(), PROGRESS_EVERY_MS) : undefined;
  }
}
