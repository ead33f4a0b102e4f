import { Command } from 'commander';
import { expect, test } from 'vitest';
import { setRunningCommand, withFlagNames } from './flag-names.ts';

setRunningCommand(new Command().option('--origin <origin>').option('--client-id <id>'));

test.each([
  ['Set `clientId`, or add it to `origins`.', 'Set --client-id, or add it to --origin.'],
  ['`secrets` must be longer.', 'TIELINE_SECRETS must be longer.'],
])("an option in %j gets the command's name for it", (message, shown) => {
  expect(withFlagNames(message)).toBe(shown);
});

test.each(['Raise `maxRounds`.', 'It says "Add it to `origins`."', 'It ended:\nSet `clientId`.'])(
  "%j names no flag of the command, or is a server's own text, and stays",
  (message) => expect(withFlagNames(message)).toBe(message),
);
