import { mkdir, readFile, realpath } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { CredentialStore } from '../auth/client/credential-store.ts';
import { messageOf, TielineError } from '../protocol/errors.ts';
import { isObject, type JsonObject, quote } from '../protocol/json.ts';
import { parseObject } from '../protocol/parse-object.ts';
import { sleep } from '../protocol/timers.ts';
import { writePrivateFile } from './private-file.ts';
import { tielineFolder } from './tieline-folder.ts';

const VERSION = 1;
/** A holder touches its lock twice in this time. A lock that is older was left by a process that died. */
const STALE_MS = 10_000;
const POLL_MS = 25;

/**
 * A credential store in a JSON file that only its owner can read, and that any number of processes can share. The
 * default is `credentials.json` in `$TIELINE_HOME` or `~/.config/tieline`, where `tieline login` keeps its logins.
 */
export function fileCredentials(path: string = join(tielineFolder(), 'credentials.json')): CredentialStore {
  const file = resolve(path);
  return {
    get: async (key) => (await readEntries(file)).get(key),
    set: (key, value) =>
      withLock(file, 'write', async () => {
        const entries = await readEntries(file);
        if (value) entries.set(key, value);
        else entries.delete(key);
        const text = JSON.stringify({ version: VERSION, entries: Object.fromEntries(entries) }, undefined, 2);
        await writePrivateFile(file, `${text}\n`).catch((cause: unknown) => unusable(file, cause));
      }),
    lock: (name, work, signal) => withLock(file, `named ${name}`, work, signal),
  };
}

/** A file that is not understood is an error, so that it is never overwritten. */
async function readEntries(file: string): Promise<Map<string, JsonObject>> {
  const bytes = await readFile(file).catch((cause: NodeJS.ErrnoException) =>
    cause.code === 'ENOENT' ? undefined : unusable(file, cause),
  );
  const text = new TextDecoder().decode(bytes).trim();
  if (!text) return new Map();
  const { version, entries } = parseObject(text) ?? {};
  if (version === VERSION && isObject(entries)) return new Map(Object.entries(entries as Record<string, JsonObject>));
  const problem =
    version !== undefined && version !== VERSION
      ? `has the format version ${quote(version)}, and this Tieline reads ${VERSION}. Upgrade Tieline`
      : 'is not the JSON that Tieline wrote. Repair it';
  throw new TielineError('CREDENTIAL_STORE_FAILED', `${file} ${problem}, or delete the file and sign in again.`);
}

async function withLock<T>(file: string, name: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const [{ lock }, { createHash }] = await Promise.all([import('proper-lockfile'), import('node:crypto')]);
  await mkdir(dirname(file), { recursive: true, mode: 0o700 }).catch((cause: unknown) => unusable(file, cause));
  const target = await realpath(file).catch(() => file);
  const path = `${target}.${createHash('sha256').update(name).digest('hex').slice(0, 16)}`;
  for (;;) {
    // A lock is lost when the machine sleeps. The work is then better finished than the process ended.
    const release = await lock(path, { realpath: false, stale: STALE_MS, onCompromised: () => {} }).catch(
      (cause: NodeJS.ErrnoException) => (cause.code === 'ELOCKED' ? undefined : unusable(file, cause)),
    );
    if (release) return work().finally(() => release().catch(() => {}));
    await sleep(POLL_MS * (1 + Math.random()), signal);
  }
}

function unusable(file: string, cause: unknown): never {
  const message = `${file} cannot be used: ${messageOf(cause)}. Mend its permissions, or set TIELINE_HOME to another folder.`;
  throw new TielineError('CREDENTIAL_STORE_FAILED', message, { cause });
}
