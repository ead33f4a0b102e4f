import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import { messageOf } from '../../protocol/errors.ts';
import { isObject, type JsonObject } from '../../protocol/json.ts';
import { usageError } from '../exit.ts';
import { refuseRounding } from './typed-value.ts';

/**
 * The object that a flag gives: as JSON, as a file (`FILE` or `@FILE`), or on stdin (`-`).
 * Comments and trailing commas are allowed, since people type them.
 */
export async function readJsonFlag(flag: string, value: string): Promise<JsonObject> {
  if (/^\s*[{[]/.test(value)) return parseObject(value, flag);
  const path = value.replace(/^@/, '');
  if (path === '-' && process.stdin.isTTY)
    throw usageError(`${flag} - reads stdin, but nothing is piped in. Pipe JSON in, or name a file.`);
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path)).catch((error: unknown) => {
    throw usageError(`${flag} takes a JSON object, a file, or - for stdin. As a file: ${messageOf(error)}`);
  });
  const source = path === '-' ? 'stdin' : path;
  return parseObject(decode(bytes, source), source);
}

function decode(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw usageError(`${source} is not UTF-8 text. Save it as UTF-8.`);
  }
}

function parseObject(text: string, source: string): JsonObject {
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first) {
    const lines = text.slice(0, first.offset).split(/\r\n?|\n/);
    const place = `line ${lines.length}, column ${(lines.at(-1) as string).length + 1}`;
    const flaw = printParseErrorCode(first.error).replace(/\B[A-Z]/g, ' $&');
    throw usageError(
      `${source} is not valid JSON at ${place}: ${flaw.toLowerCase()}. Give an object, as in {"key": "value"}.`,
    );
  }
  if (!isObject(value)) throw usageError(`${source} must hold a JSON object, as in {"key": "value"}.`);
  refuseRounding(text, source);
  return value;
}
