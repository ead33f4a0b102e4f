import * as prompts from '@clack/prompts';
import { onAbort } from '../../client/signals.ts';
import { openInBrowser } from '../../node/open-in-browser.ts';
import type { ElicitParams, ElicitResult, FormSchema } from '../../protocol/input.ts';
import { isObject, type JsonObject } from '../../protocol/json.ts';
import { jsonSchemaValidator, type Validation } from '../../protocol/json-schema.ts';
import { parseNumber } from '../arguments/typed-value.ts';
import { interrupt } from '../interruption.ts';
import { constantsOf, partsOf, requiredOf } from '../schema-shape.ts';
import { paintNote, safe, safeJson, safeLine, setStatus } from './output.ts';

type Content = NonNullable<ElicitResult['content']>;
type Value = Content[string];

/** What every prompt is given. */
interface Screen {
  readonly output: NodeJS.WriteStream;
  readonly signal: AbortSignal;
}

/** Ends a form from within any of its prompts. */
class Dismissed extends Error {}

const CTRL_C = '\x03';

let queue: Promise<unknown> = Promise.resolve();

/**
 * Puts a server's question to the user, on stderr. Questions that come together are asked in turn. Esc dismisses
 * one, and Ctrl-C also does what it does outside a form. Call it only if `isInteractive()`.
 */
export function askInTerminal(server: string, question: ElicitParams, signal?: AbortSignal): Promise<ElicitResult> {
  const answer = queue.then(() => ask(server, question, signal));
  queue = answer.catch(() => {});
  return answer;
}

async function ask(server: string, question: ElicitParams, signal: AbortSignal | undefined): Promise<ElicitResult> {
  if (signal?.aborted) return { action: 'cancel' };
  // A prompt listens to its signal for good, and would draw again if that aborted after the form.
  const withdrawn = new AbortController();
  const release = onAbort(signal, () => withdrawn.abort());
  const screen: Screen = { output: process.stderr, signal: withdrawn.signal };
  let lastKey: string | undefined;
  const onKey = (key: string | undefined): void => {
    lastKey = key;
  };
  process.stdin.on('keypress', onKey);
  setStatus('');
  prompts.intro(`${paintNote('bold', safeLine(server, 60))} asks`, screen);
  try {
    const answer = await (question.mode === 'url'
      ? offerUrl(question.message, question.url, screen)
      : fillIn(question.message, question.requestedSchema, screen));
    prompts.outro(answer.action === 'accept' ? 'Accepted.' : 'Declined.', screen);
    return answer;
  } catch (error) {
    if (!(error instanceof Dismissed)) throw error;
    prompts.cancel('Dismissed, with no answer.', screen);
    return { action: 'cancel' };
  } finally {
    release();
    process.stdin.off('keypress', onKey);
    if (lastKey === CTRL_C) interrupt();
  }
}

async function answerTo<T>(prompt: Promise<T>): Promise<Exclude<T, symbol>> {
  const answer = await prompt;
  if (typeof answer === 'symbol') throw new Dismissed();
  return answer as Exclude<T, symbol>;
}

async function offerUrl(message: string, address: string, screen: Screen): Promise<ElicitResult> {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  prompts.log.message(safe(message), screen);
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:') {
    prompts.log.error(`${safeLine(address, 200)} is not a web address, so it is not opened.`, screen);
    return { action: 'decline' };
  }
  prompts.log.message(safeLine(url.href), screen);
  if (/(^|\.)xn--/.test(url.hostname))
    prompts.log.warn('Its host is in Punycode, and may imitate one that you know.', screen);
  const question = `Open this page on ${paintNote('bold', url.host)}?`;
  if (!(await answerTo(prompts.confirm({ ...screen, message: question, initialValue: false }))))
    return { action: 'decline' };
  if (!(await openInBrowser(url))) prompts.log.warn('No browser could be started. Open the page yourself.', screen);
  return { action: 'accept' };
}

async function fillIn(message: string, schema: FormSchema | undefined, screen: Screen): Promise<ElicitResult> {
  const fields = Object.entries(schema?.properties ?? {}).filter(([, field]) => isObject(field));
  if (fields.length === 0) {
    const agreed = await answerTo(prompts.confirm({ ...screen, message: safe(message), initialValue: false }));
    return agreed ? { action: 'accept', content: {} } : { action: 'decline' };
  }

  const required = requiredOf(schema ?? {});
  const values = new Map(fields.map(([name, field]) => [name, field.default as Value | undefined]));
  prompts.log.message(safe(message), screen);
  let step = await choose('Answer?', { edit: 'Fill in the form', decline: 'Decline' }, screen);
  while (step === 'edit') {
    for (const [name, field] of fields) {
      values.set(name, await askField(name, field, required.has(name), values.get(name), screen));
    }
    step = await choose('Send these answers?', { send: 'Send', edit: 'Change them', decline: 'Decline' }, screen);
  }
  if (step === 'decline') return { action: 'decline' };
  return { action: 'accept', content: Object.fromEntries([...values].filter(([, v]) => v !== undefined)) as Content };
}

function choose(message: string, labels: Record<string, string>, screen: Screen): Promise<string> {
  const options = Object.entries(labels).map(([value, label]) => ({ value, label }));
  return answerTo(prompts.select({ ...screen, message, options }));
}

async function askField(
  name: string,
  field: JsonObject,
  required: boolean,
  current: Value | undefined,
  screen: Screen,
): Promise<Value | undefined> {
  const remarks = [field.description && safeLine(field.description, 300), !required && '(optional)'].filter(Boolean);
  const message = `${safeLine(field.title ?? name, 100)} ${paintNote('dim', remarks.join(' '))}`;
  const validate = jsonSchemaValidator(field);
  // The validator loads on its first use. After that it answers at once, as a prompt needs.
  await validate(null);
  const problemWith = (value: Value): string | undefined => {
    const { problem } = validate(value) as Validation;
    return problem && safeLine(problem.replace(/\b(Instance|String)\b/g, 'It'));
  };

  const options = choicesOf(isObject(field.items) ? field.items : field);
  if (field.type === 'array' && options.length > 0) {
    for (let initialValues = Array.isArray(current) ? current : []; ; ) {
      const picking = prompts.multiselect<Value>({ ...screen, message, options, initialValues, required: false });
      const picked = (await answerTo(picking)) as string[];
      if (picked.length === 0 && !required) return undefined;
      const problem = problemWith(picked);
      if (!problem) return picked;
      prompts.log.error(problem, screen);
      initialValues = picked;
    }
  }
  if (options.length > 0) {
    const all = required ? options : [...options, { value: null, label: 'No answer' }];
    const initialValue = current ?? (required ? undefined : null);
    const picking = prompts.select<Value | null>({ ...screen, message, options: all, initialValue, maxItems: 12 });
    return (await answerTo(picking)) ?? undefined;
  }

  const isNumber = field.type === 'number' || field.type === 'integer';
  const typed = await answerTo(
    prompts.text({
      ...screen,
      message,
      initialValue: current === undefined ? undefined : safe(current),
      validate(text = '') {
        if (text === '') return required ? 'This one is required.' : undefined;
        const value = isNumber ? parseNumber(text) : text;
        if (value === undefined) return 'Give a number, such as 12 or 0.5.';
        return field.type === 'integer' && !Number.isInteger(value) ? 'Give a whole number.' : problemWith(value);
      },
    }),
  );
  return typed === '' ? undefined : isNumber ? parseNumber(typed) : typed;
}

/** The choices of a field, in any of the forms that the revisions give them. */
function choicesOf(field: JsonObject): { value: string | boolean; label: string }[] {
  if (field.type === 'boolean') return [true, false].map((value) => ({ value, label: value ? 'Yes' : 'No' }));
  return partsOf(field, field).flatMap((part) =>
    constantsOf(part).map((value, index) => {
      const title = 'const' in part ? part.title : (part.enumNames as unknown[] | undefined)?.[index];
      return { value: value as string, label: safeLine(title ?? value, 100) || safeJson(value) };
    }),
  );
}
