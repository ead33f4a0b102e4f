import { createPrivateKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { type Command, Option } from 'commander';
import type { Browser, OAuthOptions } from '../../auth/client/authorization-code.ts';
import { deviceCode } from '../../auth/client/device-code.ts';
import type { OAuth } from '../../auth/client/oauth-with.ts';
import type { PrivateKey } from '../../auth/client/options.ts';
import { scopesIn } from '../../auth/scopes.ts';
import { fileCredentials } from '../../node/credential-file.ts';
import { authFrom, type LoginSettings, readSettings, signOutWith, writeSettings } from '../../node/login-settings.ts';
import { loopbackBrowser } from '../../node/loopback-browser.ts';
import { messageOf, TielineError } from '../../protocol/errors.ts';
import { omit, pick } from '../../protocol/json.ts';
import { addExamples } from '../examples.ts';
import { usageError } from '../exit.ts';
import { collect, parseDuration } from '../flag-values.ts';
import { interruption } from '../interruption.ts';
import { addRemoteServer, type RemoteFlags, resolveRemote } from '../login/remote-server.ts';
import { note, print, printJson, safeLine } from '../terminal/output.ts';

type Kept = (typeof KEPT_AS_GIVEN)[number];

interface Flags extends RemoteFlags, Pick<LoginSettings, Kept> {
  scope?: string[];
  param?: string[];
  privateKey?: string;
  keyAlgorithm?: string;
  keyId?: string;
  browser: boolean;
  device?: boolean;
  timeout?: number;
  json?: boolean;
}

const KEPT_AS_GIVEN = [
  'clientId',
  'clientSecret',
  'clientCredentials',
  'clientMetadataUrl',
  'redirectUri',
  'issuer',
  'resource',
  'assumePkce',
  'dpop',
  'allowHttp',
] as const;

/** The library's errors name its options. These are the ones whose flag is not simply their name. */
const FLAG_OF: Readonly<Record<string, string>> = {
  scopes: '--scope',
  parameters: '--param',
  algorithm: '--key-algorithm',
};

const ALGORITHM_OF: Readonly<Record<string, string>> = {
  rsa: 'RS256',
  prime256v1: 'ES256',
  secp384r1: 'ES384',
  secp521r1: 'ES512',
  ed25519: 'Ed25519',
};

export function define(command: Command): void {
  addRemoteServer(command)
    .option('--scope <scope>', 'a scope to ask for, besides those of the saved login (repeatable)', collect)
    .option('--no-browser', 'print the address to open elsewhere, and read the one that it leads to from stdin')
    .addOption(new Option('--device', 'sign in on another device, with a code').conflicts('clientCredentials'))
    .option('--client-credentials', 'sign in as the client itself, with no person')
    .option('--timeout <time>', 'how long to wait for the person (default: 5m)', parseDuration)
    .option('--json', 'print the login, without its secrets, as JSON')
    .optionsGroup('A registered client (remembered until logout):')
    .option('--client-id <id>', 'its ID at the issuer')
    .option('--client-secret <secret>', 'its secret (default: TIELINE_CLIENT_SECRET, which other users cannot see)')
    .option('--private-key <file>', 'its key, as PEM, in place of a secret')
    .option('--key-algorithm <name>', "the key's algorithm (default: the usual one for its type)")
    .option('--key-id <id>', "the key's ID at the issuer")
    .option('--client-metadata-url <url>', 'a client ID metadata document')
    .option('--redirect-uri <url>', 'the loopback URL that it has registered (default: a free port)')
    .optionsGroup('The issuer (remembered until logout):')
    .option('--issuer <url>', 'use no issuer but this one')
    .option('--param <name=value>', 'another parameter for the issuer, such as audience (repeatable)', collect)
    .option('--resource <uri>', 'send this as the resource parameter')
    .option('--no-resource', 'send no resource parameter (does not conform)')
    .option('--assume-pkce', 'go on although --issuer does not advertise PKCE')
    .option('--dpop', 'bind the tokens to a key')
    .option('--allow-http', 'allow plain HTTP beyond loopback')
    .action((server: string, flags: Flags) => login(server, flags).catch(inTermsOfFlags));
  addExamples(
    command,
    'tieline login https://shop.example/mcp',
    'tieline login shop --scope export',
    'tieline login shop --no-browser',
    'TIELINE_CLIENT_SECRET=… tieline login shop --client-credentials --client-id nightly --issuer https://id.example',
  );
}

async function login(server: string, flags: Flags): Promise<void> {
  const { url, label, fetch } = await resolveRemote(server, flags);
  const store = fileCredentials();
  const saved = (await readSettings(store, url)) ?? {};
  const settings = await settingsFrom(flags, saved);
  const means = { store, fetch, timeoutMs: flags.timeout };
  const { redirectUri } = settings;
  const auth: OAuth = flags.device
    ? deviceCode({ ...settings, ...means, onCode: showCode })
    : await authFrom(settings, {
        ...means,
        browser: flags.browser ? loopbackBrowser({ redirectUri }) : pastedBack(redirectUri),
      });

  const summary = await auth.signIn(url, { signal: interruption() });
  await writeSettings(store, url, settings);
  // Such logins are stored apart, so the earlier one would stay, where no later logout looks.
  if (machineOf(saved) !== machineOf(settings)) await signOutWith(saved, url, { store, fetch });
  if (flags.json) return printJson({ server: label, ...summary });
  print(safeLine(`Signed in to ${label} through ${summary.issuer}.`));
  if (summary.scopes.length > 0) print(safeLine(`Scopes: ${summary.scopes.join(' ')}`));
  if (!summary.renews && summary.expiresAt)
    note(`The issuer gave no refresh token, so this login ends at ${summary.expiresAt.toLocaleString()}.`);
}

/** The client that signs in as itself, or undefined for a person. */
function machineOf({ clientCredentials, clientId }: LoginSettings): string | undefined {
  return clientCredentials ? clientId : undefined;
}

/** The flags, over what was given at the last login. */
async function settingsFrom(flags: Flags, saved: LoginSettings): Promise<LoginSettings> {
  const given: LoginSettings = pick(flags, KEPT_AS_GIVEN);
  if (flags.scope) given.scopes = flags.scope.flatMap(scopesIn);
  if (flags.param) given.parameters = { ...saved.parameters, ...Object.fromEntries(flags.param.map(parseParameter)) };
  if (flags.privateKey) given.privateKey = await readKey(flags.privateKey, flags);
  else if (flags.clientId && process.env.TIELINE_CLIENT_SECRET)
    given.clientSecret ??= process.env.TIELINE_CLIENT_SECRET.trim();

  const differs = (name: 'clientId' | 'issuer'): boolean =>
    Boolean(given[name] && saved[name] && given[name] !== saved[name]);
  // A secret is of one client at one issuer.
  const outdated = [
    ...(differs('clientId') || differs('issuer') || given.clientSecret || given.privateKey
      ? ['clientSecret', 'privateKey']
      : []),
    ...(differs('clientId') || flags.device || !flags.browser ? ['clientCredentials'] : []),
    ...(differs('issuer') ? ['assumePkce', 'clientId'] : []),
  ];
  const settings = { ...omit(saved, outdated), ...given };
  if (settings.clientSecret && !settings.clientId) throw usageError('--client-secret needs --client-id.');
  return settings;
}

function parseParameter(text: string): [string, string] {
  const [name, value] = text.split(/=(.*)/s, 2);
  if (name && value) return [name, value];
  throw usageError('--param needs a name and a value, as in --param audience=https://shop.example.');
}

/** Reads a key in any PEM form, and gives it in the one that WebCrypto imports. */
async function readKey(file: string, { keyAlgorithm, keyId }: Flags): Promise<PrivateKey> {
  try {
    const key = createPrivateKey((await readFile(file, 'utf8')).trim());
    const algorithm = keyAlgorithm ?? ALGORITHM_OF[key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType ?? ''];
    return { key: String(key.export({ type: 'pkcs8', format: 'pem' })), algorithm, keyId };
  } catch (error) {
    throw usageError(`--private-key needs a PEM file with a private key and no passphrase: ${messageOf(error)}`);
  }
}

function showCode({ url, code }: { url: URL; code: string }): void {
  note(`On any device, open this address and enter or confirm the code ${safeLine(code)}:\n\n  ${url.href}\n`);
}

/** The port still listens, for a browser that can reach it. From any other, the person brings the address back. */
function pastedBack(redirectUri: string | undefined): OAuthOptions['browser'] {
  const open = (url: URL): void => {
    note(`Open this address in a browser, on any machine:\n\n  ${url.href}\n`);
    note('If it ends at a page that cannot be reached, paste the address of that page here.');
  };
  return async (registeredUri): Promise<Browser> => {
    const loopback = await loopbackBrowser({ redirectUri, open })(registeredUri);
    const lines = createInterface({ input: process.stdin });
    const pasted = (state: string | null): Promise<URL> =>
      new Promise((resolve) => {
        lines.on('line', (line) => {
          // Browsers hide the scheme, and people add quotes.
          const query = /\?([^\s"'<>#]*)/.exec(line)?.[1];
          const callback = new URL(`?${query ?? ''}`, loopback.redirectUri);
          if (callback.searchParams.get('state') === state && !callback.searchParams.has('code_challenge'))
            resolve(callback);
          else if (line.trim())
            note(`That is not it. Paste the whole address, which starts with ${loopback.redirectUri}`);
        });
      });
    return {
      redirectUri: loopback.redirectUri,
      visit: (url, signal) => Promise.race([pasted(url.searchParams.get('state')), loopback.visit(url, signal)]),
      async close(): Promise<void> {
        lines.close();
        process.stdin.destroy();
        await loopback.close?.();
      },
    };
  };
}

function inTermsOfFlags(error: unknown): never {
  if (error instanceof TielineError)
    error.message = error.message.replace(
      /`(\w+)`/g,
      (_match, name: string) => FLAG_OF[name] ?? `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`,
    );
  throw error;
}
