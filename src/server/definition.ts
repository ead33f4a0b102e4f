// What the definitions of tools, resources and prompts have in common.

import type { Icon } from '../protocol/content.ts';
import { messageOf, TielineError } from '../protocol/errors.ts';
import { isObject, isStringArray, type JsonObject, quote } from '../protocol/json.ts';
import { checkKeys } from '../protocol/option-checks.ts';
import type { Access } from './source.ts';

export interface DefinitionOptions extends Access {
  /** A name for people. */
  readonly title?: string;
  /** What it is for. A model decides from this. */
  readonly description?: string;
  readonly icons?: Icon[];
  readonly _meta?: JsonObject;
}

export const DESCRIBED = ['title', 'description', 'icons', '_meta'] as const;
export const ACCESS = ['scopes', 'visible'] as const;

/** RFC 6749, section 3.3. A scope also has to stand inside a quoted header value. */
const SCOPE = /^[\x21\x23-\x5b\x5d-\x7e]+$/;

/** Builds a definition. Any mistake in it becomes one error, which says whose it is. */
export function define<T>(
  kind: string,
  name: string,
  options: DefinitionOptions,
  own: readonly string[],
  handler: unknown,
  build: () => T,
): T {
  try {
    if (typeof name !== 'string' || name === '') throw new Error('It needs a name.');
    if (!isObject(options) || typeof handler !== 'function')
      throw new Error(`Pass its ${kind === 'resource' ? 'URI' : 'name'}, an object of options and a handler.`);
    checkKeys(options, [...DESCRIBED, ...ACCESS, ...own]);
    const { scopes = [], visible, title = '', description = '' } = options;
    if (typeof title !== 'string' || typeof description !== 'string')
      throw new Error('`title` and `description` must be strings.');
    if (visible !== undefined && typeof visible !== 'function')
      throw new Error('`visible` must be a function of the caller, such as (caller) => caller !== undefined.');
    if (!isStringArray(scopes) || !scopes.every((scope) => SCOPE.test(scope))) {
      throw new Error("`scopes` must be a list of names with no spaces or quotes, such as ['orders:read'].");
    }
    return build();
  } catch (cause) {
    throw new TielineError(
      'INVALID_DEFINITION',
      `The ${kind} ${quote(name)} cannot be registered. ${messageOf(cause)}`,
      { cause },
    );
  }
}

/** Compiles one of a definition's schemas, and says which in the error. */
export function schemaOption<T>(option: string, compile: () => T): T {
  try {
    return compile();
  } catch (cause) {
    throw new Error(`Its \`${option}\` schema is unusable. ${messageOf(cause)}`, { cause });
  }
}
