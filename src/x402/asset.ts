import { TielineError } from '../protocol/errors.ts';
import { badOption, checkWhole } from '../protocol/option-value.ts';
import { viemUtils, x402Evm } from './peers.ts';
import { isAddress, isNetwork, type Network } from './wire.ts';

/** An EIP-3009 token. Amounts in dollars take one whole token for one dollar. */
export interface Asset {
  readonly address: string;
  readonly decimals: number;
  /** The name and version of its EIP-712 domain. */
  readonly name: string;
  readonly version: string;
}

/** The dollar token that x402 knows for a network, usually USDC. `option` is the setting that names another. */
export async function defaultAsset(network: Network, option: string): Promise<Asset> {
  const [known] = (await x402Evm()).DEFAULT_ASSETS[network] ?? [];
  if (known && (known.assetTransferMethod ?? 'eip3009') === 'eip3009') return { ...known, address: known.asset };
  throw new TielineError(
    'INVALID_OPTION',
    `x402 knows no EIP-3009 dollar token on ${network}. Name one in \`${option}\`.`,
  );
}

export function checkAddress(option: string, address: unknown): void {
  if (isAddress(address)) return;
  // The value is not shown, since it may be a private key that was pasted by mistake.
  throw new TielineError('INVALID_OPTION', `\`${option}\` must be an address: 0x and 40 hexadecimal digits.`);
}

/** The case of an address's letters is its checksum (EIP-55). Money that goes to a mistyped address is lost for good. */
export async function checkChecksum(option: string, address: string): Promise<void> {
  const hasChecksum = /[a-f]/.test(address) && /[A-F]/.test(address);
  if (!hasChecksum || (await viemUtils()).isAddress(address)) return;
  throw new TielineError(
    'INVALID_OPTION',
    `\`${option}\` fails its checksum, so it has a typing error. Copy it again.`,
  );
}

export function checkNetwork(option: string, network: unknown): void {
  if (isNetwork(network)) return;
  throw badOption(option, network, 'Write eip155: and the chain id, such as eip155:8453 for Base.');
}

export function checkToken(option: string, { address, decimals }: Pick<Asset, 'address' | 'decimals'>): void {
  checkAddress(`${option}.address`, address);
  checkWhole(`${option}.decimals`, decimals, 0, 36);
}
