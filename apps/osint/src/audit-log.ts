import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Extension, ServerCall } from 'tieline';
import { audit } from 'tieline/guards';
import { findLookup, LOOKUPS } from './catalog.ts';
import { shorten } from './facts.ts';
import { NAME } from './product.ts';
import { type Env, homeOf, messageOf, pathSetting, UsageError } from './settings.ts';
import { MAX_VALUE_LENGTH } from './tool.ts';

export function auditLogPath(env: Env): string {
  const state = pathSetting(env, 'XDG_STATE_HOME') ?? join(homeOf(env), '.local', 'state');
  return resolve(pathSetting(env, 'OSINT_AUDIT_LOG') ?? join(state, NAME, 'audit.jsonl'));
}

/** Records each look-up about people, with its value. One that cannot be recorded is not made. */
export function auditPeople(env: Env): Extension {
  const path = auditLogPath(env);
  // Opened by name each time, so that the file can be rotated.
  const write = (line: string): void => appendFileSync(path, line, { mode: 0o600 });
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    write('');
  } catch (error) {
    throw new UsageError(`--people needs an audit log that can be written (${messageOf(error)}). Set OSINT_AUDIT_LOG.`);
  }
  return audit({
    sink: { write },
    tools: LOOKUPS.filter(({ people }) => people).map(({ name }) => name),
    arguments: wholeValue,
    required: true,
  });
}

/** Given names alone, `audit` cuts long values, and with them the address at the end of `Name <address>`. */
function wholeValue({ params }: ServerCall): Record<string, string> | undefined {
  const name = findLookup(String(params.name))?.argument.name ?? '';
  const value = (params.arguments as Record<string, unknown> | undefined)?.[name];
  return typeof value === 'string' ? { [name]: shorten(value, MAX_VALUE_LENGTH) } : undefined;
}
