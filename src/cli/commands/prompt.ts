import type { Command } from 'commander';
import { readJsonFlag } from '../arguments/json-flag.ts';
import { findListed } from '../arguments/suggestion.ts';
import { parsePairs, promptSchema, typedArguments } from '../arguments/typed-arguments.ts';
import { addAnswerFlags } from '../connection/answers.ts';
import { SERVER_HELP } from '../connection/connection-flags.ts';
import { addSessionFlags, type SessionFlags, withSession } from '../connection/session.ts';
import { addExamples } from '../help.ts';
import { addOutputFlags, type OutputFlags, printContent } from '../terminal/content.ts';
import { paint, print, printJson, safeLine } from '../terminal/output.ts';

interface PromptFlags extends SessionFlags, OutputFlags {
  args?: string;
}

export function define(command: Command): void {
  command
    .argument('<SERVER>', SERVER_HELP)
    .argument('<PROMPT>', "the prompt's name")
    .argument('[key=value...]', "the prompt's arguments")
    .option('--args <json>', 'arguments as a JSON object, a file of one, or - for stdin');
  addSessionFlags(addAnswerFlags(addOutputFlags(command))).action(prompt);
  addExamples(command, "tieline prompt 'node shop.js' apology order_id=A1002");
}

async function prompt(argument: string, name: string, words: string[], flags: PromptFlags): Promise<void> {
  const pairs = parsePairs(words);
  const given = flags.args === undefined ? undefined : await readJsonFlag('--args', flags.args);
  await withSession(argument, flags, async ({ client, options, settled }) => {
    const found = findListed('prompt', name, await client.listPrompts({ signal: options.signal }));
    const typed = typedArguments({ name, inputSchema: promptSchema(found) }, pairs, given);
    const args = Object.entries(typed).map(([key, value]) => [
      key,
      typeof value === 'string' ? value : JSON.stringify(value),
    ]);
    const result = await settled(client.getPrompt(name, Object.fromEntries(args), options));
    if (flags.json) return printJson(result);

    // A lone message from the user is the whole prompt, and stays fit to be piped into another program.
    const hasRoles = result.messages.length > 1 || result.messages[0]?.role !== 'user';
    for (const [index, { role, content }] of result.messages.entries()) {
      if (hasRoles) print(`${index > 0 ? '\n' : ''}${paint('bold', `${safeLine(role, 20)}:`)}`);
      await printContent(content, name, flags);
    }
  });
}
