import type { Command } from 'commander';
import { uninstall } from '../../install/install.ts';
import { quote } from '../../protocol/json.ts';
import { addExamples } from '../help.ts';
import { addDestinationFlags, type DestinationFlags, destinationOf } from '../install/destination-flags.ts';
import { print, safe } from '../terminal/output.ts';

export function define(command: Command): void {
  addDestinationFlags(command.argument('<NAME>', 'what the host calls the server')).action(run);
  addExamples(
    command,
    'tieline uninstall shop --host claude-desktop',
    'tieline uninstall wiki --host vscode --project',
  );
}

async function run(name: string, flags: DestinationFlags): Promise<void> {
  const destination = destinationOf(flags);
  await uninstall(name, destination);
  print(safe(`${flags.dryRun ? 'Would remove' : 'Removed'} ${quote(name)} from ${destination.file}.`));
}
