import { TielineError } from './errors.ts';
import { isObject, quote } from './json.ts';

/** A misspelt option would otherwise be a schema or a scope that silently does nothing. */
export function checkKeys(options: object, known: readonly string[]): void {
  if (!isObject(options))
    throw new TielineError('INVALID_OPTION', `Give an object of options. They are ${known.join(', ')}.`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw new TielineError(
      'INVALID_OPTION',
      `There is no option ${quote(unknown)}. The options are ${known.join(', ')}.`,
    );
}
