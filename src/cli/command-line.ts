import { homedir } from 'node:os';
import { usageError } from './exit.ts';
import { splitPair } from './flag-values.ts';

/** A program to start. */
export interface CommandLine {
  command: string;
  args: string[];
  /** The `NAME=value` words that came before the command. */
  env: Record<string, string>;
}

interface Word {
  text: string;
  readonly start: number;
}

const ASSIGNMENT = /^([A-Za-z_]\w*)=/;
const SHELL_SYNTAX = /[|&;<>`]/;

/**
 * Splits a command line as a POSIX shell would: quotes, backslashes, a leading `~`, and variables set before the
 * command. Nothing else is expanded, and what only a shell could do, such as a pipe, is refused. On Windows a
 * backslash is part of a path, and escapes only a double quote.
 */
export function splitCommandLine(line: string, platform: NodeJS.Platform = process.platform): CommandLine {
  const words = splitWords(line, platform);
  const first = words.findIndex(({ start }) => !ASSIGNMENT.test(line.slice(start)));
  const [command, ...args] = first < 0 ? [] : words.slice(first).map(({ text }) => text);
  if (!command) throw usageError("SERVER names no command. Give a URL, or a command line such as 'node server.js'.");
  const env = words.slice(0, first).map(({ text }) => splitPair(text));
  return { command, args, env: Object.fromEntries(env) };
}

/** The words of a line, by the same rules, each with the place where it starts. */
export function splitWords(line: string, platform: NodeJS.Platform = process.platform): Word[] {
  const windows = platform === 'win32';
  const piece = windows
    ? /(\s+)|'([^']*)'|"((?:\\"(?!\s|$)|[^"])*)"|\\(")|([^'"])/sy
    : /([ \t\r\n]+)|'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^'"])/sy;
  const escapeInQuotes = windows ? /\\(")/g : /\\\n|\\(["\\$`])/g;
  const words: Word[] = [];
  let word: Word | undefined;

  for (let start = 0; start < line.length; start = piece.lastIndex) {
    const [, space, single, double, escaped, plain] = piece.exec(line) ?? unclosed(line, start);
    if (space !== undefined) word = undefined;
    if (space !== undefined || escaped === '\n') continue;
    if (plain !== undefined && (SHELL_SYNTAX.test(plain) || line.startsWith('$(', start))) throw needsShell(plain);
    const isHome = !word && /^~([/\\\s]|$)/.test(line.slice(start, start + 2));
    if (!word) {
      word = { text: '', start };
      words.push(word);
    }
    word.text += isHome ? homedir() : (single ?? double?.replace(escapeInQuotes, '$1') ?? escaped ?? plain);
  }
  return words;
}

/** Words as one line that a POSIX shell, or `splitCommandLine`, splits into the same words. */
export function joinCommandLine(words: readonly string[]): string {
  const isPlain = (word: string, index: number): boolean =>
    /^[\w@%+=:,./-]+$/.test(word) && !(index === 0 && ASSIGNMENT.test(word));
  return words.map((word, index) => (isPlain(word, index) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(' ');
}

function unclosed(line: string, at: number): never {
  throw usageError(`The ${line[at]} at character ${at + 1} of the command line is never closed. Close or escape it.`);
}

function needsShell(character: string): Error {
  return usageError(
    `The command line has an unquoted "${character}", but it is never run through a shell. Quote the character if it is text, or name a shell yourself: "sh -c '…'".`,
  );
}
