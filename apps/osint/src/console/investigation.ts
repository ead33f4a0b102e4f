import type { Writable } from 'node:stream';
import type { Conversation, ToolCall } from 'tieline/host';
import type { Answer } from '../answer.ts';
import { findLookup } from '../catalog.ts';
import { messageOf } from '../settings.ts';
import { printable } from '../terminal.ts';
import type { Keyboard } from './keyboard.ts';
import type { Evidence, Turn } from './report.ts';

/** The name of the server in the agent, which the model sees before each tool's. */
export const SERVER = 'osint';

const UNFINISHED = 'It was stopped before it answered.';

/** Puts one question to the model, and shows and records what happens. What was learned before a failure is kept. */
export async function investigate(
  conversation: Conversation,
  question: string,
  signal: AbortSignal,
  { keyboard, stdout }: { keyboard: Keyboard; stdout: Writable },
): Promise<Turn> {
  const calls: (Evidence & { id: string })[] = [];
  let words = '';
  let stopped: string | undefined;

  function say(text: string): void {
    words += text;
    stdout.write(printable(text));
  }
  function endLine(): void {
    if (words && !words.endsWith('\n')) say('\n');
  }

  try {
    for await (const event of conversation.stream(question, { signal })) {
      if (event.type === 'text') say(event.text);
      else endLine();
      if (event.type === 'end' && event.result.stopReason !== 'answer')
        stopped = `a limit was reached (${event.result.stopReason})`;
      if (event.type === 'tool-progress') keyboard.progress(`  ${event.message ?? ''}`);
      if (event.type !== 'tool-call' && event.type !== 'tool-result') continue;

      // The host has tools of its own, such as one that reads on in a long result. They are no evidence.
      const tool = findLookup(event.name.slice(`${SERVER}__`.length))?.name;
      if (!tool) continue;
      const call = { id: event.id, tool, args: event.args ?? {} };
      if (event.type === 'tool-call') {
        calls.push({ ...call, outcome: UNFINISHED });
        continue;
      }
      // The model chooses the ids, and may use one again.
      const open = calls.findIndex(({ id, outcome }) => id === event.id && outcome === UNFINISHED);
      const outcome = outcomeOf(event);
      calls[open < 0 ? calls.length : open] = { ...call, outcome };
      keyboard.note(`  ${tool} ${JSON.stringify(event.args)}: ${summaryOf(outcome)}`);
    }
  } catch (error) {
    stopped = signal.aborted ? 'cancelled' : messageOf(error);
  }
  endLine();
  if (stopped) keyboard.note(`Stopped early: ${stopped}`);
  return { question, evidence: calls, words, stopped };
}

/** `result` is the server's own answer, before the host scanned or cut it for the model. */
function outcomeOf({ status, result, text }: ToolCall): Evidence['outcome'] {
  return (result?.structuredContent as Answer | undefined) ?? (status === 'refused' ? `Not run. ${text}` : text);
}

function summaryOf(outcome: Evidence['outcome']): string {
  if (typeof outcome === 'string') return outcome;
  return outcome.source ? outcome.status : `${outcome.status}. ${outcome.note}`;
}
