import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { omit } from '../../protocol/json.ts';
import { ExitCode, usageError } from '../exit.ts';
import { addExamples } from '../help.ts';
import { type AgentFlags, addAgentFlags, startAgent } from '../host/agent-flags.ts';
import { callLine, explainEnd, outcomeLine } from '../host/run-view.ts';
import { interruption } from '../interruption.ts';
import { note, print, printJson, safe } from '../terminal/output.ts';

export function define(command: Command): void {
  command
    .argument('<QUESTION...>', 'the question, or - to read it from stdin')
    .option('--json', 'print the answer, the calls and the usage as JSON');
  addAgentFlags(command).action(ask);
  addExamples(
    command,
    'tieline ask "Is the TENT-2P in stock?" --config mcp.json --model openai:gpt-5-mini',
    `tieline ask "Where is order A1002?" --server "shop=node shop.js" --allow 'shop__get_*' --model google:gemini-2.5-flash`,
  );
}

async function ask(words: string[], flags: AgentFlags & { json?: boolean }): Promise<void> {
  const typed = words.join(' ');
  if (typed === '-' && process.stdin.isTTY) note('Type the question, and then Ctrl-D.');
  const question = typed === '-' ? await text(process.stdin) : typed;
  if (question.trim() === '') throw usageError('The question is empty. Give it as an argument, or pipe it in with -.');
  const signal = interruption();
  const agent = await startAgent(flags, signal);
  try {
    const result = await agent.ask(question, { signal });
    if (flags.json) {
      printJson({ ...result, toolCalls: result.toolCalls.map((call) => omit(call, ['result'])) });
    } else {
      for (const call of result.toolCalls) note(`${callLine(call)}\n${outcomeLine(call)}`);
      if (result.text) print(safe(result.text));
    }
    explainEnd(result);
    if (result.stopReason !== 'answer') process.exitCode = ExitCode.ReportedError;
  } finally {
    await agent.close();
  }
}
