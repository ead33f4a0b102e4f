import { type Command, Option } from 'commander';
import { REVISIONS } from '../../eras/revisions.ts';
import { collectHeader, collectVariable, parseDuration } from '../flag-values.ts';

export interface NetworkFlags {
  proxy?: string;
  ca?: string;
}

export interface ConnectionFlags extends NetworkFlags {
  header?: Record<string, string>;
  env?: Record<string, string>;
  /** In milliseconds. */
  timeout?: number;
  protocol?: string;
  transport?: 'http' | 'sse';
  config?: string;
  trace?: boolean;
}

export const SERVER_HELP = 'a URL, a command line in one quoted argument, or a configured name';

const HEADING = 'Connection:';

/** Adds `--proxy` and `--ca`, which `networkFetch` reads. */
export function addNetworkFlags(command: Command): Command {
  return addUnderHeading(command, [
    new Option('--proxy <url>', 'HTTP proxy (default: HTTPS_PROXY or HTTP_PROXY, except for hosts in NO_PROXY)'),
    new Option('--ca <file>', 'more certificates to trust, as PEM, besides NODE_EXTRA_CA_CERTS'),
  ]);
}

/** Adds the flags of every command that reaches a server, the network flags among them. */
export function addConnectionFlags(command: Command): Command {
  addUnderHeading(command, [
    new Option('-H, --header <header>', "HTTP header, as 'Name: value' (repeatable)").argParser(collectHeader),
    new Option('-e, --env <variable>', 'NAME=value for a command, or NAME to pass yours on (repeatable)').argParser(
      collectVariable,
    ),
    new Option('--timeout <time>', 'give up after this long with no answer or progress: 30, 500ms, 2m').argParser(
      parseDuration,
    ),
    new Option('--protocol <revision>', 'speak only this revision').choices(REVISIONS),
    new Option('--transport <name>', 'use only this transport for a URL').choices(['http', 'sse']),
    new Option('--config <file>', 'the config file that names the servers'),
    new Option('--trace', 'print the wire to stderr, with secrets hidden'),
  ]);
  return addNetworkFlags(command);
}

function addUnderHeading(command: Command, options: readonly Option[]): Command {
  for (const option of options) command.addOption(option.helpGroup(HEADING));
  return command;
}
