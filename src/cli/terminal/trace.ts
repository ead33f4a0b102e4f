import { redactor, SECRET_NAME } from '../../node/child-environment.ts';
import type { TraceEvent } from '../../transport/channel.ts';
import type { Fetch } from '../../transport/fetch-caller.ts';
import { note, paintNote, safeJson, safeLine } from './output.ts';

const HIDDEN = '[hidden]';
const SECRET_KEY =
  /(?<!progress)token$|secret|passw|passphrase|credential|authorization|cookie|signature|(api|private|access)[-_]?key|^requestState$/i;
/** Any other header may hold a secret, so only its name is shown. */
const OPEN_HEADER =
  /^(accept|content-type|www-authenticate|retry-after|last-event-id|mcp-(protocol-version|method|name))$/;
const LONGEST_STRING = 2000;
/** A shorter value, as in `AUTH=none`, is more likely a word of the text than a secret in it. */
const SHORTEST_SECRET = 8;

/** What a server was given that may be secret. */
export interface Credentials {
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly headers?: Readonly<Record<string, string>>;
}

/** Hides those secrets, and whatever else looks like one, wherever they turn up in a text. */
export function secretHider(credentials: Credentials): (text: string) => string {
  const given = valuesOf(credentials);
  return redactor({ command: '', args: credentials.args, env: given }, given);
}

/** Hides only the secrets that were given. It is for errors, where "token: expired" must stay readable. */
export function givenSecretHider(credentials: Credentials): (text: string) => string {
  const secrets = Object.entries(valuesOf(credentials)).flatMap(([name, value]) =>
    SECRET_NAME.test(name) && value.length >= SHORTEST_SECRET ? value : [],
  );
  return (text) => withoutSecrets(text, secrets);
}

export function withoutSecrets(text: string, secrets: readonly string[]): string {
  const longestFirst = secrets.toSorted((a, b) => b.length - a.length);
  return longestFirst.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text);
}

function valuesOf({ env, headers = {} }: Credentials): Record<string, string> {
  const withoutScheme = Object.entries(headers).map(([name, value]) => [name, value.replace(/^\w+ /, '')]);
  return { ...env, ...Object.fromEntries(withoutScheme) };
}

/** Prints each message on a line of stderr. */
export function messageTracer(hide: (text: string) => string): (event: TraceEvent) => void {
  const masked = (key: string, value: unknown): unknown => {
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    if (SECRET_KEY.test(key)) return HIDDEN;
    if (typeof value === 'number') return value;
    if (value.length <= LONGEST_STRING) return hide(value);
    // More is searched than is shown, so that the cut cannot leave half a secret unrecognised.
    return `${hide(value.slice(0, 4 * LONGEST_STRING)).slice(0, LONGEST_STRING)}… (${value.length} characters)`;
  };
  return ({ direction, message }) => line(direction, safeJson(JSON.parse(JSON.stringify(message, masked))));
}

/** A `fetch` that prints the head of each request and response. The query is left out, since it may hold a key. */
export function tracedFetch(send: Fetch, hide: (text: string) => string): Fetch {
  const head = (start: string, headers: Iterable<[string, string]>): string => {
    const shown = [...headers].map(([name, value]) => `${name}: ${OPEN_HEADER.test(name) ? value : HIDDEN}`);
    return paintNote('dim', safeLine([hide(start), ...shown].join(' | ')));
  };
  return async (url, init) => {
    const { origin, pathname } = new URL(url);
    line('sent', head(`${init.method} ${origin}${pathname}`, new Headers(init.headers)));
    const response = await send(url, init);
    const headers = [...response.headers].filter(([name]) => OPEN_HEADER.test(name) || name.startsWith('mcp-'));
    line('received', head(`HTTP ${response.status}`, headers));
    return response;
  };
}

function line(direction: TraceEvent['direction'], text: string): void {
  const seconds = paintNote('dim', process.uptime().toFixed(3));
  note(`${seconds} ${direction === 'sent' ? paintNote('cyan', '→') : paintNote('green', '←')} ${text}`);
}
