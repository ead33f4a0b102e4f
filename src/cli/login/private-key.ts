import { createPrivateKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { PrivateKey } from '../../auth/client/options.ts';
import { messageOf } from '../../protocol/errors.ts';
import { usageError } from '../exit.ts';

export interface KeyFlags {
  privateKey?: string;
  keyAlgorithm?: string;
  keyId?: string;
}

const ALGORITHM_OF: Readonly<Record<string, string>> = {
  rsa: 'RS256',
  prime256v1: 'ES256',
  secp384r1: 'ES384',
  secp521r1: 'ES512',
  ed25519: 'Ed25519',
};

/** Reads a key in any PEM form, and gives it in the one that WebCrypto imports. */
export async function readKey(file: string, { keyAlgorithm, keyId }: KeyFlags): Promise<PrivateKey> {
  try {
    const key = createPrivateKey((await readFile(file, 'utf8')).trim());
    const algorithm = keyAlgorithm ?? ALGORITHM_OF[key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType ?? ''];
    return { key: String(key.export({ type: 'pkcs8', format: 'pem' })), algorithm, keyId };
  } catch (error) {
    throw usageError(`--private-key needs a PEM file with a private key and no passphrase: ${messageOf(error)}`);
  }
}
