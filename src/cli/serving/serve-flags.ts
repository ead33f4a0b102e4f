// The flags of the commands that serve: where to listen, who may call, and what guards the calls.
import { appendFileSync, openSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { serve } from '../../node/serve.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { ServerOptions } from '../../server/options.ts';
import type { Server } from '../../server/server.ts';
import type { Extension, Middleware } from '../../server/server-call.ts';
import type { Auth } from '../../transport/auth.ts';
import { usageError } from '../exit.ts';
import { collect, parseCount, parseDuration, parsePort } from '../flag-values.ts';
import { note } from '../terminal/output.ts';

export interface ServeFlags {
  port?: number;
  host?: string;
  origin?: string[];
  allowedHost?: string[];
  issuer?: string;
  audience?: string;
  jwksUri?: string;
  introspectAs?: string;
  apiKeyEnv?: string[];
  scope?: string[];
  rateLimit?: { limit: number; windowMs: number };
  audit?: boolean;
  auditFile?: string;
  redis?: boolean;
  name?: string;
}

/** Everything that the flags ask for, checked before anything is started. */
export interface Front {
  readonly serverOptions: Partial<ServerOptions>;
  /** Guards the server and serves it. If that fails, the server is closed. */
  serve(server: Server): Promise<void>;
}

export const SERVING_HEADING = 'Serving:';

const NEEDS_PORT = ['host', 'origin', 'allowedHost', 'issuer', 'apiKeyEnv', 'scope'] as const;
const NEEDS_ISSUER = ['audience', 'jwksUri', 'introspectAs'] as const;

export function addServeFlags(command: Command): Command {
  const options = [
    new Option('--port <number>', 'serve HTTP on this port, instead of stdio').argParser(parsePort),
    new Option('--host <address>', 'the address to bind (default: 127.0.0.1)'),
    new Option('--origin <origin>', 'a web origin that may call (repeatable)').argParser(collect),
    new Option('--allowed-host <name>', 'a Host header to accept (repeatable)').argParser(collect),
    new Option('--issuer <url>', 'accept the access tokens of this OAuth issuer'),
    new Option('--audience <url>', "what those tokens must be for: this server's public URL"),
    new Option('--jwks-uri <url>', "the issuer's keys (default: from its metadata)"),
    new Option('--introspect-as <client>', 'ask the issuer about tokens, with TIELINE_INTROSPECTION_SECRET'),
    new Option('--api-key-env <variable>', 'accept the key in this variable (repeatable)').argParser(collect),
    new Option('--scope <scope>', 'a scope that every call needs (repeatable)').argParser(collect),
    new Option('--rate-limit <rate>', 'calls for each caller, such as 120/1m').argParser(parseRate),
    new Option('--audit', 'log each call to stderr, as a line of JSON'),
    new Option('--audit-file <file>', 'append that log to a file instead'),
    new Option('--redis', 'share state with other replicas, through the Redis at REDIS_URL'),
    new Option('--name <name>', 'the name that clients see, and that replicas share state under'),
  ];
  for (const option of options) command.addOption(option.helpGroup(SERVING_HEADING));
  return command;
}

export async function prepareFront(flags: ServeFlags): Promise<Front> {
  const dependent = (keys: readonly (keyof ServeFlags)[], needed: keyof ServeFlags): void => {
    const given = keys.find((key) => flags[key] !== undefined);
    if (given && flags[needed] === undefined) throw usageError(`${flagOf(given)} needs ${flagOf(needed)} as well.`);
  };
  dependent(NEEDS_PORT, 'port');
  dependent(NEEDS_ISSUER, 'issuer');
  dependent(['issuer'], 'audience');
  const auth = await authOf(flags);
  if (flags.scope && !auth) throw usageError('--scope needs --issuer or --api-key-env as well.');
  const guards = await guardsOf(flags);
  const secrets = process.env.TIELINE_SECRETS?.split(/[\s,]+/).filter(Boolean);

  return {
    serverOptions: {
      ...(flags.name && { name: flags.name }),
      ...(secrets?.length && { secrets }),
      ...(flags.redis && { backend: (await import('../../redis/backend.ts')).redis(secretIn('REDIS_URL', '--redis')) }),
    },
    async serve(server) {
      const { port, host, origin: origins, allowedHost: allowedHosts } = flags;
      try {
        const { url } = await serve(server.use(...guards), { port, host, origins, allowedHosts, auth });
        if (url) note(`Serving ${url}`);
      } catch (error) {
        await server.close();
        throw error;
      }
    },
  };
}

/** Adds `NAME=VALUE` to the pairs so far. */
export function collectPair(text: string, earlier: Readonly<Record<string, string>> = {}): Record<string, string> {
  const [name, value] = text.split(/=(.*)/s, 2);
  if (!name || value === undefined) throw new InvalidArgumentError('Give it as NAME=VALUE.');
  return { ...earlier, [name]: value };
}

/** The headers of `--header`, with each `${NAME}` read from the environment. */
export function filledHeaders(headers?: Readonly<Record<string, string>>): Record<string, string> | undefined {
  const filled = (value: string): string =>
    value.replace(/\$\{(?:env:)?(\w+)\}/g, (_, variable: string) => secretIn(variable, '--header'));
  return headers && Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, filled(value)]));
}

/** A secret is never a flag's value, where other users of the machine could read it. */
function secretIn(variable: string, flag: string): string {
  const value = process.env[variable]?.trim();
  if (value) return value;
  // What was typed may be the secret itself, in place of its variable.
  const shown = /^[A-Z_][A-Z\d_]*$/.test(variable)
    ? `the environment variable ${variable}`
    : 'an environment variable of that name';
  throw usageError(`${flag} reads ${shown}, which is not set.`);
}

async function authOf(flags: ServeFlags): Promise<Auth | undefined> {
  const { issuer, audience = '', jwksUri, introspectAs, apiKeyEnv, scope: scopes } = flags;
  if (issuer && apiKeyEnv) throw usageError('Give --issuer or --api-key-env, not both.');
  if (apiKeyEnv) {
    const { apiKeys } = await import('../../auth/server/api-keys.ts');
    return apiKeys(
      Object.fromEntries(apiKeyEnv.map((name) => [name, { key: secretIn(name, '--api-key-env'), scopes }])),
    );
  }
  if (issuer === undefined) return undefined;
  if (introspectAs === undefined) return (await import('../../auth/server/jwt.ts')).jwt({ issuer, audience, jwksUri });
  const { introspection } = await import('../../auth/server/introspection.ts');
  const clientSecret = secretIn('TIELINE_INTROSPECTION_SECRET', '--introspect-as');
  return introspection({ issuer, audience, clientId: introspectAs, clientSecret });
}

async function guardsOf({ audit, auditFile, rateLimit }: ServeFlags): Promise<(Middleware | Extension)[]> {
  const guards: (Middleware | Extension)[] = [];
  if (audit || auditFile) {
    const sink = auditFile ? appenderTo(auditFile) : undefined;
    guards.push((await import('../../guards/audit.ts')).audit({ sink }));
  }
  if (rateLimit) guards.push((await import('../../guards/rate-limit.ts')).rateLimit(rateLimit));
  return guards;
}

/** It writes at once, so that no line is lost when the process ends with its client. */
function appenderTo(file: string): { write(line: string): void } {
  try {
    const descriptor = openSync(file, 'a', 0o600);
    return { write: (line) => appendFileSync(descriptor, line) };
  } catch (error) {
    throw usageError(`--audit-file cannot be opened: ${messageOf(error)}`);
  }
}

function parseRate(text: string): ServeFlags['rateLimit'] {
  const [, limit, amount, unit] =
    /^\s*(\d+)\s*\/\s*([\d.]*)\s*(ms|s|m|h)(?:ec|econd|in|inute|our)?s?\s*$/.exec(text) ?? [];
  if (!limit) throw new InvalidArgumentError('Give a number of calls and a time, such as 120/1m or 5/s.');
  return { limit: parseCount(limit), windowMs: parseDuration(`${amount || 1}${unit}`) };
}

function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
