import { invalidParams, TielineError } from '../protocol/errors.ts';
import { type InputRequest, missingCapability, missingCapabilityError } from '../protocol/input.ts';
import { type Awaitable, isObject, type JsonObject, quote } from '../protocol/json.ts';
import type { Result } from '../protocol/json-rpc.ts';
import { type Outcome, runStep, type Step } from './once.ts';
import type { Operation, ServerCall } from './server-call.ts';
import { excuse } from './unawaited.ts';

export interface QuestionOptions {
  /** The question's key on the wire. By default one is made up. */
  readonly key?: string;
  /**
   * Also take an answer that comes under `key` with no sealed state, and so before the question was asked. `once`
   * throws after such an answer, since there is no operation to deduplicate. Default false.
   */
  readonly acceptUnsolicited?: boolean;
}

interface Question {
  readonly key: string;
  /** The request, as JSON. An answer holds for exactly this text: if the price changed, the user is asked again. */
  readonly request: string;
  answer?: JsonObject;
}

/** What travels from round to round. Its format is versioned with the sealed state or the task that holds it. */
interface Entries {
  readonly questions: Question[];
  readonly steps: [name: string, outcome: Outcome][];
  progress?: number;
  unsolicited?: true;
}

const IS_ANSWER: Record<InputRequest['method'], (answer: JsonObject) => boolean> = {
  'elicitation/create': ({ action, content }) =>
    ['accept', 'decline', 'cancel'].includes(action as string) && isObject(content ?? {}),
  'sampling/createMessage': ({ role, content }) =>
    typeof role === 'string' && typeof content === 'object' && content !== null,
  'roots/list': ({ roots }) => Array.isArray(roots) && roots.every((root) => typeof root?.uri === 'string'),
};

/** Unwinds a handler that has to wait. A handler that catches it changes nothing: the journal remembers. */
class Suspension extends Error {
  override readonly name = 'Suspension';
  override readonly message = 'The handler is waiting for the client, and will run again from the top.';
}

/** The suspension of a step that may not start. Unlike that of a question, it may pass through another step. */
class Postponement extends Suspension {}

/** The answers and finished steps of one operation, as one run of its handler replays and extends them. */
export class Journal {
  readonly #call: ServerCall;
  readonly #entries: Entries;
  readonly #finished: Map<string, Outcome>;
  /** The questions and steps that this run has reached. */
  readonly #reached = new Set<Question | string>();
  readonly #open = new Map<string, InputRequest>();
  readonly #running = new Set<Promise<unknown>>();
  #wantsTask = false;
  #mistake: TielineError | undefined;

  constructor(call: ServerCall) {
    const { requestState } = call.params;
    this.#call = call;
    this.#entries = typeof requestState === 'string' ? JSON.parse(requestState) : { questions: [], steps: [] };
    this.#finished = new Map(this.#entries.steps);
    for (const question of this.#entries.questions) {
      question.answer ??= this.#received(question.key, JSON.parse(question.request));
    }
  }

  get suspended(): boolean {
    return this.#open.size > 0 || this.#wantsTask;
  }

  /** The answer to `request`. If there is none yet, this notes the question and throws. */
  ask(request: InputRequest, { key, acceptUnsolicited }: QuestionOptions = {}): JsonObject {
    const text = JSON.stringify(request);
    const { questions } = this.#entries;
    let question = questions.find((asked) => asked.request === text && !this.#reached.has(asked));
    if (!question) {
      question = { key: this.#unusedKey(key), request: text };
      if (acceptUnsolicited && key === question.key && this.#call.params.requestState === undefined) {
        question.answer = this.#received(key, request);
        if (question.answer) this.#entries.unsolicited = true;
      }
      const missing = !question.answer && missingCapability(request, this.#call.client.capabilities);
      if (missing) throw missingCapabilityError(missing);
      questions.push(question);
    }
    this.#reached.add(question);
    if (question.answer) return question.answer;
    this.#open.set(question.key, request);
    throw new Suspension();
  }

  async once(name: string, step: (step: Step) => Awaitable<unknown>): Promise<unknown> {
    if (typeof step !== 'function')
      throw new TielineError('INVALID_STEP', "A step needs a name and a function, as in ctx.once('pay', () => pay()).");
    if (this.#reached.has(name)) {
      throw new TielineError(
        'INVALID_STEP',
        `The step ${quote(name)} has already run in this call. Give each step its own name, as in \`pay-\${id}\`.`,
      );
    }
    if (this.#entries.unsolicited) {
      throw new TielineError(
        'INVALID_STEP',
        'ctx.once cannot follow an unsolicited answer: a copy of the request would act again. Drop `acceptUnsolicited`.',
      );
    }
    let outcome = this.#finished.get(name);
    if (!outcome && this.suspended) throw new Postponement();
    this.#reached.add(name);
    try {
      outcome ??= await runStep(this.#call, this.#call.operation as Operation, name, step);
    } catch (error) {
      this.#reached.delete(name);
      if (error instanceof Suspension && !(error instanceof Postponement)) {
        this.#mistake = new TielineError(
          'INVALID_STEP',
          `The step ${quote(name)} asked a question or started a task, so its effects would run twice. Do that before ctx.once, and use the answer in the step.`,
        );
      }
      throw error;
    }
    if (!this.#finished.has(name)) this.#entries.steps.push([name, structuredClone(outcome)]);
    return structuredClone(outcome.value);
  }

  startTask(): never {
    this.#wantsTask = true;
    throw new Suspension();
  }

  /** Whether `progress` is further than any that was reported, in this round or before. If so, it is noted. */
  advance(progress: number): boolean {
    if (!Number.isFinite(progress) || progress <= (this.#entries.progress ?? Number.NEGATIVE_INFINITY)) return false;
    this.#entries.progress = progress;
    return true;
  }

  /** Makes the round wait for `work`. Its rejection need not be handled, since a suspended handler awaits nothing more. */
  track<T>(work: Promise<T>): Promise<T> {
    const settled = (): boolean => this.#running.delete(done);
    const done: Promise<unknown> = work.then(settled, (reason) => {
      if (isObject(reason)) excuse(reason);
      settled();
    });
    this.#running.add(done);
    return work;
  }

  /** The result of a suspended round, once its running steps have finished and their branches have asked what they will. */
  async suspension(): Promise<Result> {
    while (this.#running.size > 0) {
      await Promise.all(this.#running);
      await new Promise((resolve) => setTimeout(resolve));
    }
    if (this.#mistake) throw this.#mistake;
    const requestState = JSON.stringify(this.#entries);
    if (this.#open.size === 0) return { resultType: 'task', requestState };
    return { resultType: 'input_required', inputRequests: Object.fromEntries(this.#open), requestState };
  }

  #received(key: string, request: InputRequest): JsonObject | undefined {
    const responses = this.#call.params.inputResponses as JsonObject | undefined;
    if (!responses || !Object.hasOwn(responses, key)) return undefined;
    const answer = responses[key];
    if (isAnswer(request, answer)) return answer;
    throw invalidParams(`inputResponses[${quote(key)}] is not a result of ${request.method}.`);
  }

  /** A key is never used for two questions of one operation. */
  #unusedKey(wanted: string | undefined): string {
    const { questions } = this.#entries;
    let key = wanted ?? `q${questions.length + 1}`;
    while (questions.some((asked) => asked.key === key)) key = `${key}-${questions.length + 1}`;
    return key;
  }
}

export function isAnswer({ method }: InputRequest, answer: unknown): answer is JsonObject {
  return isObject(answer) && IS_ANSWER[method](answer);
}
