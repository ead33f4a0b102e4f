import { homedir } from 'node:os';

/** The environment's variables, which are all of the configuration. */
export type Env = Readonly<Record<string, string | undefined>>;

/** A flag or a variable is wrong. The message says how to mend it. */
export class UsageError extends Error {}

/** A variable's value, without the spaces and quotes that come along when it is pasted. Empty counts as unset. */
export function setting(env: Env, name: string): string | undefined {
  return env[name]?.trim().replace(/^(["'])(.*)\1$/, '$2') || undefined;
}

export function homeOf(env: Env): string {
  return env.HOME ?? homedir();
}

/** A variable that holds a path. A host's config file passes a tilde on as it is. */
export function pathSetting(env: Env, name: string): string | undefined {
  return setting(env, name)?.replace(/^~(?=[/\\])/, () => homeOf(env));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
