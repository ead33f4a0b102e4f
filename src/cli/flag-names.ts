// The library's messages name its options, as in "raise `timeoutMs`". The user of a command knows them as flags.
import type { Command } from 'commander';

/** The options whose flag is not simply their name. */
const FLAG_OF: ReadonlyMap<string, string> = new Map([
  ['algorithm', '--key-algorithm'],
  ['allowedHosts', '--allowed-host'],
  ['maxTimeoutMs', '--timeout'],
  ['origins', '--origin'],
  ['parameters', '--param'],
  ['protocolVersion', '--protocol'],
  ['scopes', '--scope'],
  ['timeoutMs', '--timeout'],
]);

/** The options that come from the environment, since they are secret. */
const VARIABLE_OF: ReadonlyMap<string, string> = new Map([['secrets', 'TIELINE_SECRETS']]);

let running: Command | undefined;

/** Says which command runs, and so which flags there are. */
export function setRunningCommand(command: Command): void {
  running = command;
}

/** `--api-key-env` for `apiKeyEnv`. */
export function flagOf(option: string): string {
  return FLAG_OF.get(option) ?? `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** Names the running command's flags in place of options. Quoted text and later lines may be a server's, and stay. */
export function withFlagNames(message: string): string {
  return message.replace(/.*/, (line) =>
    line.replace(/"(?:\\.|[^"\\])*"|`(\w+)`/g, (match, option?: string) => (option && nameOf(option)) || match),
  );
}

function nameOf(option: string): string | undefined {
  return VARIABLE_OF.get(option) ?? running?.options.find(({ long }) => long === flagOf(option))?.long;
}
