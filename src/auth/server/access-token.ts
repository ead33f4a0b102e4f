import { TielineError } from '../../protocol/errors.ts';
import { isStringArray, type JsonObject } from '../../protocol/json.ts';
import { badOption, checkWhole } from '../../protocol/option-value.ts';
import type { Fetch } from '../../transport/fetch-caller.ts';
import { withoutRootSlash } from '../root-slash.ts';
import { scopesIn } from '../scopes.ts';
import { AUTH_KEYS, type AuthOptions, InvalidToken } from './protect.ts';
import type { Verified } from './seen-tokens.ts';

/** The options of `jwt` and `introspection`. */
export interface AccessTokenOptions extends AuthOptions {
  /** The authorization server, exactly as the `iss` of its tokens has it. */
  readonly issuer: string;
  /** What `aud` must name, usually this server's public URL. Of a list, any one will do. */
  readonly audience: string | readonly string[];
  /** This server's public URL, for its metadata. Default: the first `audience`. */
  readonly resource?: string;
  /** The claims that hold scopes. Default `['scope', 'scp']`; some issuers also use `roles` or `permissions`. */
  readonly scopeClaims?: readonly string[];
  /** How far the issuer's clock may differ from ours. Default 5,000. */
  readonly clockToleranceMs?: number;
  /** Used for every request to the issuer. Default: the global one. */
  readonly fetch?: Fetch;
}

export const ACCESS_TOKEN_KEYS = [
  'issuer',
  'audience',
  'resource',
  'scopeClaims',
  'clockToleranceMs',
  'fetch',
  ...AUTH_KEYS,
];

const CLIENT_CLAIMS = ['client_id', 'azp', 'cid', 'appid'];

/** The rules for the claims of an access token, whether they came signed in it or from introspection. */
export class AccessTokenRules {
  readonly resource: string | undefined;
  readonly #toleranceMs: number;
  readonly #issuer: string;
  readonly #audiences: readonly string[];
  readonly #scopeClaims: readonly string[];

  constructor(options: AccessTokenOptions) {
    const { issuer, audience, resource, scopeClaims = ['scope', 'scp'], clockToleranceMs = 5_000 } = options;
    this.#audiences = [audience].flat();
    if (this.#audiences.length === 0 || !this.#audiences.every(isText)) {
      throw new TielineError(
        'INVALID_OPTION',
        "`audience` is missing, and without it a token for any other service would do. Set it to this server's public URL.",
      );
    }
    if (!isStringArray(scopeClaims)) throw badOption('scopeClaims', scopeClaims, 'Give a list of claim names.');
    // A string, as from a variable, would be joined on to the expiry, and no token would ever expire.
    checkWhole('clockToleranceMs', clockToleranceMs, 0);
    this.#issuer = issuer;
    this.#scopeClaims = scopeClaims;
    this.resource = resource ?? this.#audiences[0];
    this.#toleranceMs = clockToleranceMs;
  }

  /**
   * Checks claims, and says whom they stand for. Proving that they are the issuer's own is left to the caller.
   * `alias` will do as the audience wherever `resource` would.
   */
  accept(claims: JsonObject, alias?: string): Verified {
    if (claims.iss !== this.#issuer) throw this.#wrongIssuer(claims.iss);
    const named = [claims.aud].flat().filter(isText).map(withoutRootSlash);
    if (alias && this.resource && named.includes(alias)) named.push(this.resource);
    if (!this.#audiences.some((audience) => named.includes(withoutRootSlash(audience)))) {
      throw new InvalidToken(
        `The token is not meant for this server. Get one whose audience is ${this.#audiences[0]}.`,
      );
    }
    const expiresAt = claims.exp === undefined ? undefined : Number(claims.exp) * 1000 + this.#toleranceMs;
    if (expiresAt !== undefined && !(expiresAt > Date.now())) {
      throw new InvalidToken('The token has expired. Refresh it, or sign in again.');
    }
    if (!(Number(claims.nbf ?? 0) * 1000 - this.#toleranceMs <= Date.now())) {
      throw new InvalidToken('The token is not valid yet. Check the clocks of the issuer and of this server.');
    }
    // RFC 9449, section 7.2: taking a key-bound token without its proof would undo the binding.
    if (claims.cnf !== undefined) throw new InvalidToken('The token is bound to a key. Get a plain bearer token.');

    const client = CLIENT_CLAIMS.map((name) => claims[name]).find(isText);
    // A client that acts for itself often gets a token without `sub`.
    const subject = claims.sub ?? client;
    if (!isText(subject)) throw new InvalidToken('The token names no subject and no client. Get an access token.');
    const scopes = this.#scopeClaims.flatMap((name) => scopesIn(claims[name]));
    return { caller: { subject, client, scopes, claims }, expiresAt };
  }

  #wrongIssuer(named: unknown): InvalidToken {
    const twin = this.#issuer.endsWith('/') ? this.#issuer.slice(0, -1) : `${this.#issuer}/`;
    return new InvalidToken(
      named === twin
        ? `The token is from ${twin}, and the server's issuer is set to ${this.#issuer}. Make the final slash agree.`
        : `The token is not from ${this.#issuer}. Sign in there.`,
    );
  }
}

function isText(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}
