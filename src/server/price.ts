import { TielineError } from '../protocol/errors.ts';
import { quote } from '../protocol/json.ts';
import type { Price } from './source.ts';

const DOLLARS = /^\$(?:\d{1,30}|\d{0,30}\.\d{1,36})$/;

/** Throws unless this has the form of a price, whatever token it will be paid in. `what` names it in the error. */
export function checkPrice(what: string, price: unknown): asserts price is Price {
  if (typeof price === 'bigint' && price >= 0n) return;
  if (typeof price === 'string' && DOLLARS.test(price.trim())) return;
  throw new TielineError(
    'INVALID_OPTION',
    `${what} is ${typeof price === 'string' ? quote(price) : price}. Write dollars, such as '$0.05', or a bigint of the token's smallest unit, such as 50_000n.`,
  );
}
