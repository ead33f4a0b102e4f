import { existsSync } from 'node:fs';
import { TielineError } from '../../protocol/errors.ts';
import { quote } from '../../protocol/json.ts';
import { closest } from '../arguments/suggestion.ts';
import { usageError } from '../exit.ts';
import type { ConnectionFlags } from './connection-flags.ts';

/** What could not be started may be a script without its interpreter, or a misspelt name: those are usage errors. */
export async function notStarted(error: Error, argument: string, flags: ConnectionFlags): Promise<Error> {
  if (/\.([cm]?[jt]s|py)$/.test(argument) && existsSync(argument)) {
    const interpreter = argument.endsWith('py') ? 'python' : argument.endsWith('ts') ? 'npx tsx' : 'node';
    return usageError(`${quote(argument)} is a script. Give the command that runs it: '${interpreter} ${argument}'.`);
  }
  if (/[\s/\\]/.test(argument)) return error;
  const { readConfig } = await import('../../host/config/read-config.ts');
  const { servers, problems } = await readConfig({ file: flags.config });
  const meant = closest(
    argument,
    servers.map(({ name }) => name),
  );
  if (meant) return usageError(`No server is configured as ${quote(argument)}. Did you mean ${quote(meant)}?`);
  const lines = [error.message, 'Nor is it a configured name: "tieline servers" lists those.', ...problems];
  return new TielineError('SPAWN_FAILED', lines.join('\n'));
}
