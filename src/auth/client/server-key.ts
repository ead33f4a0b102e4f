import { TielineError } from '../../protocol/errors.ts';

/** The name under which a server's credentials are kept. A query may hold a secret, so it is no part of it. */
export function serverKey(server: string | URL): string {
  if (!URL.canParse(server)) throw new TielineError('INVALID_TARGET', "The server's address must be a whole URL.");
  const { origin, pathname } = new URL(server);
  return origin + pathname.replace(/\/$/, '');
}

/** The key of a login in a credential store. `machine` is as in a `Grant`. */
export function loginKey(server: string | URL, machine?: string): string {
  return `login ${serverKey(server)}${machine ? ` ${machine}` : ''}`;
}
