// What all questions in the terminal share. Ask only if `isInteractive()`.
import { interruptedError } from '../exit.ts';

const CTRL_C = '\x03';

let queue: Promise<unknown> = Promise.resolve();

/** Calls run side by side, but the screen serves one thing at a time: nothing is printed into an open question. */
export function inTurn<T>(use: () => T | Promise<T>): Promise<T> {
  const done = queue.then(use);
  queue = done.catch(() => {});
  return done;
}

/** Asks in turn. While a question is open the terminal sends Ctrl-C as a key, so it is raised as a signal afterwards. */
export function askInTurn<T>(ask: () => Promise<T>): Promise<T> {
  return inTurn(async () => {
    let isInterrupted = false;
    const onKey = (key: string | undefined): void => {
      isInterrupted ||= key === CTRL_C;
    };
    process.stdin.on('keypress', onKey);
    try {
      return await ask();
    } finally {
      process.stdin.off('keypress', onKey);
      if (isInterrupted) process.emit('SIGINT');
    }
  });
}

/** The answer to a prompt. If the user leaves it with Esc or Ctrl-C, this throws what Ctrl-C does. */
export async function answerTo<T>(prompt: Promise<T>): Promise<Exclude<T, symbol>> {
  const answer = await prompt;
  if (typeof answer === 'symbol') throw interruptedError();
  return answer as Exclude<T, symbol>;
}
