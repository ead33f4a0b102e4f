import type { Command } from 'commander';
import { fileCredentials } from '../../node/credential-file.ts';
import { readSettings, signOutWith, writeSettings } from '../../node/login-settings.ts';
import { addExamples } from '../help.ts';
import { addRemoteServer, type RemoteFlags, resolveRemote } from '../login/remote-server.ts';
import { print, safeLine, warn } from '../terminal/output.ts';

export function define(command: Command): void {
  addRemoteServer(command).action(logout);
  addExamples(command, 'tieline logout https://shop.example/mcp');
}

async function logout(server: string, flags: RemoteFlags): Promise<void> {
  const { url, label, fetch } = await resolveRemote(server, flags);
  const store = fileCredentials();
  const settings = await readSettings(store, url);
  // A person's login lies beside a client's own, and the other commands would fall back to it.
  const kinds = settings?.clientCredentials ? [settings, {}] : [settings ?? {}];
  const outcomes = await Promise.all(kinds.map((kind) => signOutWith(kind, url, { store, fetch })));
  if (settings) await writeSettings(store, url, undefined);
  print(safeLine(outcomes.some(Boolean) ? `Signed out of ${label}.` : `There is no saved login for ${label}.`));
  if (outcomes.some((outcome) => outcome?.revoked === false))
    warn('The login is deleted here, but the issuer did not revoke its tokens. They last until they expire.');
}
