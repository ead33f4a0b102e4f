#!/usr/bin/env node
import { Command } from 'commander';
import { VERSION } from '../protocol/version.ts';
import { COMMANDS } from './command-table.ts';
import { ExitCode, reportFailure } from './exit.ts';
import { setRunningCommand } from './flag-names.ts';
import { safe } from './terminal/output.ts';

const QUOTE_IT = "A command line goes in one quoted argument, as in 'node server.js'.";

/** Both are what a server's command line causes without its quotes, unless Commander knows which flag was meant. */
const UNQUOTED = /too many arguments.*|unknown option.*(?=\n$)/;

const program = new Command('tieline')
  .description('Reach, try, check and serve Model Context Protocol servers.')
  .version(VERSION)
  .enablePositionalOptions()
  .exitOverride()
  .hook('preAction', (_program, command) => setRunningCommand(command))
  .configureOutput({ outputError: (text, write) => write(safe(text)) })
  .addHelpText(
    'after',
    `
SERVER is a URL, a command line in one quoted argument, or a configured name.

Examples:
  tieline inspect http://127.0.0.1:8000/mcp
  tieline call 'node shop.js' check_stock sku=TENT-2P
  tieline help call

Exit codes: 0 success, 1 the tool or a check reported an error, 2 wrong usage,
3 connection or protocol failure, 130 Ctrl-C.`,
  );

// A reader that leaves early, as `head` does, is no failure, and the command must still end its servers.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

function takesServer({ registeredArguments }: Command): boolean {
  return registeredArguments.some((argument) => /^server$/i.test(argument.name()));
}

/** Commander's own `help` neither reaches a subcommand nor says that a name is unknown. */
function withHelpAsFlag(words: string[]): string[] {
  const [first, name, ...rest] = words;
  if (first !== 'help' || name === undefined || name === 'help') return words;
  return COMMANDS.some(([known]) => known === name) ? [name, ...rest, '--help'] : [name];
}

try {
  const words = withHelpAsFlag(process.argv.slice(2));
  for (const [name, summary, load] of COMMANDS) {
    const command = program.command(name).summary(summary).description(`${summary}.`);
    command.showHelpAfterError(`Run "tieline help ${name}" for its usage.`);
    if (name !== words[0]) continue;
    (await load()).define(command);
    for (const each of [command, ...command.commands].filter(takesServer))
      each.configureOutput({ outputError: (text, write) => write(safe(text.replace(UNQUOTED, `$&\n${QUOTE_IT}`))) });
  }
  await program.parseAsync(words, { from: 'user' });
  process.exitCode ??= ExitCode.Success;
} catch (error) {
  process.exitCode = reportFailure(error);
}
