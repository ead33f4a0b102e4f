import { callerId } from '../../protocol/call.ts';
import { invalidParams } from '../../protocol/errors.ts';
import { missingCapabilityError } from '../../protocol/input.ts';
import { isObject, omit, quote } from '../../protocol/json.ts';
import type { Result } from '../../protocol/json-rpc.ts';
import { checkWhole } from '../../protocol/option-checks.ts';
import { isFinished, TASKS_EXTENSION, type Task } from '../../protocol/tasks.ts';
import type { TaskRunner } from '../../store/backend.ts';
import { digest } from '../../store/digest.ts';
import type { StoredRecord } from '../../store/record.ts';
import type { Core } from '../core.ts';
import { isAnswer } from '../journal.ts';
import type { Extension, Operation, ServerCall } from '../server-call.ts';
import type { Target } from '../source.ts';
import { nextRound, REREAD_MS, type TaskRecord, taskRecord, withState } from './record.ts';
import { resolveTaskSettings, type TaskSettings } from './settings.ts';
import { TaskWorker } from './worker.ts';

const TASK_ID = /^t[\w-]{43}$/;

/** The tasks extension, as clients see it: making a task, and get, update, cancel and watch. */
export class Tasks {
  readonly extension: Extension;
  readonly #core: Core;
  readonly #settings: TaskSettings;
  readonly #worker: TaskWorker;
  #enabled = false;

  constructor(core: Core, runner: TaskRunner, settings?: Partial<TaskSettings>) {
    this.#core = core;
    this.#settings = resolveTaskSettings(settings);
    this.#worker = new TaskWorker(core, runner, this.#settings.recoveries);
    const declared = (): boolean => this.#enabled || core.catalog.sources.some((source) => source.tasks);
    this.extension = {
      get capabilities() {
        return declared() ? { extensions: { [TASKS_EXTENSION]: {} } } : {};
      },
      methods: {
        'tasks/get': async (call) => (await this.#askSources(call)) ?? this.#get(call),
        'tasks/update': async (call) => (await this.#askSources(call)) ?? this.#update(call),
        'tasks/cancel': async (call) => (await this.#askSources(call)) ?? this.#cancel(call),
      },
    };
  }

  /** Declares the extension. A server with no task tool does not. */
  enable(): void {
    if (this.#enabled) return;
    this.#enabled = true;
    this.wake();
  }

  /** Starts this replica's worker, if it should have one by now. */
  wake(): void {
    if (!this.#settings.worker || !this.#core.serving || !this.#enabled) return;
    this.#worker.start(this.#settings.concurrency).catch(this.#core.report);
  }

  async work(concurrency = this.#settings.concurrency): Promise<void> {
    checkWhole('concurrency', concurrency, 1);
    await this.#worker.start(concurrency);
  }

  stop(): Promise<void> {
    return this.#worker.stop();
  }

  /** Runs a tool that may become a task. It asks to, with a `task` result that has its state and no id yet. */
  async handle(call: ServerCall, target: Target): Promise<Result> {
    if (target.task?.required) requireExtension(call);
    const result = await target.handle(call);
    const wantsTask = result.resultType === 'task' && result.taskId === undefined;
    return wantsTask ? this.#create(call, result.requestState) : result;
  }

  /** Reports a task's state, now and at each change. Resolves to whether the caller has such a task. */
  readonly watch = async (taskId: string, call: ServerCall, changed: (task: Task) => void): Promise<boolean> => {
    requireExtension(call);
    for (const source of this.#core.catalog.sources) {
      if (await source.tasks?.watch(taskId, call, changed)) return true;
    }
    const stored = this.#stored(taskId);
    if (!stored || !belongs(await stored.read(), call)) return false;
    const follow = async (): Promise<void> => {
      let last = '';
      for await (const record of stored.watch(call.cancellation.signal, REREAD_MS)) {
        if (!record) return;
        const text = JSON.stringify(record.task);
        if (text !== last) changed(record.task);
        if (isFinished(record.task.status)) return;
        last = text;
        this.#worker.restoreJob(record);
      }
    };
    follow().catch(this.#core.report);
    return true;
  };

  async #askSources(call: ServerCall): Promise<Result | undefined> {
    requireExtension(call);
    for (const source of this.#core.catalog.sources) {
      const result = await source.tasks?.answer(call);
      if (result) return result;
    }
    return undefined;
  }

  async #create(call: ServerCall, requestState: unknown): Promise<Result> {
    await this.#worker.checkRoom();
    const { id, round, expiresAt } = call.operation as Operation;
    const { ttlMs, pollIntervalMs } = this.#settings;
    // The id follows from the operation, so a request that is sent twice makes one task. The letter keeps a command
    // line from taking it for an option.
    const taskId = `t${await digest('task', id)}`;
    const now = Date.now();
    const createdAt = new Date(now).toISOString();
    const created: TaskRecord = {
      task: { taskId, status: 'working', createdAt, lastUpdatedAt: createdAt, ttlMs, pollIntervalMs },
      expiresAt: now + ttlMs,
      // Steps are remembered for as long as the task lasts, or a copy of the request could make it again.
      operation: { id, round, taskId, expiresAt: Math.max(now + ttlMs, round > 0 ? expiresAt : 0) },
      caller: call.caller,
      client: call.client,
      params: { ...omit(call.params, ['inputResponses']), requestState },
      turn: 0,
      delayMs: 0,
      crashes: 0,
      failures: 0,
      misses: 0,
    };
    const stored = taskRecord(this.#core.store, taskId);
    const record = (await stored.create(created)) ? created : ((await stored.read()) ?? created);
    this.enable();
    try {
      await this.#worker.enqueue(record);
    } catch (error) {
      // Nobody has the id, and only a later round has copies that could be given it.
      if (round === 0) stored.delete().catch(() => {});
      throw error;
    }
    return { resultType: 'task', ...omit(record.task, ['inputRequests', 'result', 'error']) };
  }

  async #get(call: ServerCall): Promise<Result> {
    const record = await this.#change(call, () => undefined);
    this.#worker.restoreJob(record);
    return { ...record.task };
  }

  async #update(call: ServerCall): Promise<Result> {
    await this.#worker.enqueue(await this.#change(call, (record) => withAnswers(record, call.params.inputResponses)));
    return {};
  }

  async #cancel(call: ServerCall): Promise<Result> {
    await this.#change(call, (record) =>
      isFinished(record.task.status) ? undefined : withState(record, { status: 'cancelled' }),
    );
    return {};
  }

  /** Changes the task that the call names. Another caller's task is as unknown as one that never was. */
  async #change(call: ServerCall, change: (record: TaskRecord) => TaskRecord | undefined): Promise<TaskRecord> {
    const { taskId } = call.params;
    const record = await this.#stored(taskId)?.update((found) => (belongs(found, call) ? change(found) : undefined));
    if (!belongs(record, call)) throw invalidParams(`There is no task ${quote(taskId)}. It may have expired.`);
    // A replica whose task tools all come from Sources learns only here that there is work for it.
    this.enable();
    return record;
  }

  #stored(taskId: unknown): StoredRecord<TaskRecord> | undefined {
    return typeof taskId === 'string' && TASK_ID.test(taskId) ? taskRecord(this.#core.store, taskId) : undefined;
  }
}

/** The record with the answers to its open questions, or undefined if there are none. Other keys are ignored. */
function withAnswers(record: TaskRecord, responses: unknown): TaskRecord | undefined {
  if (!isObject(responses)) throw invalidParams('tasks/update needs params.inputResponses, an object.');
  const open = Object.entries(record.task.inputRequests ?? {});
  const answered = open.filter(([key]) => Object.hasOwn(responses, key));
  if (answered.length === 0) return undefined;
  for (const [key, request] of answered) {
    if (!isAnswer(request, responses[key])) {
      throw invalidParams(`inputResponses[${quote(key)}] is not a result of ${request.method}.`);
    }
  }
  const answers = Object.fromEntries(answered.map(([key]) => [key, responses[key]]));
  const saved = { ...record, inputResponses: { ...record.inputResponses, ...answers } };
  if (answered.length === open.length) return nextRound(saved);
  const inputRequests = Object.fromEntries(open.filter(([key]) => !Object.hasOwn(answers, key)));
  return withState(saved, { status: 'input_required', inputRequests });
}

function belongs(record: TaskRecord | undefined, call: ServerCall): record is TaskRecord {
  return record !== undefined && callerId(record.caller) === callerId(call.caller);
}

function requireExtension({ client }: ServerCall): void {
  if (client.capabilities.extensions?.[TASKS_EXTENSION]) return;
  throw missingCapabilityError({ extensions: { [TASKS_EXTENSION]: {} } });
}
