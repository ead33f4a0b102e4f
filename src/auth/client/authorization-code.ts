import {
  AuthorizationResponseError,
  type AuthorizationServer,
  calculatePKCECodeChallenge,
  generateRandomCodeVerifier,
  generateRandomState,
  validateAuthResponse,
} from 'oauth4webapi';
import { messageOf, TielineError } from '../../protocol/errors.ts';
import { type Awaitable, quote } from '../../protocol/json.ts';
import { aborted } from '../../protocol/timers.ts';
import { lists } from './discovery.ts';
import { encodeForm } from './issuer.ts';
import { checkOptions, type OAuth, oauthWith } from './oauth-with.ts';
import { USER_SIGN_IN_KEYS, type UserSignInOptions } from './options.ts';
import { refusal } from './refusal.ts';
import { clientOf, register } from './registration.ts';
import { userGrant } from './user-grant.ts';

/** Takes the person to the issuer and back. */
export interface Browser {
  readonly redirectUri: string;
  /** Shows this web URL, and resolves to the URL at `redirectUri` that the issuer sent the person back to. */
  visit(url: URL, signal: AbortSignal): Promise<string | URL>;
  /** Called when the sign-in is over, however it ended. */
  close?(): Awaitable<void>;
}

export interface OAuthOptions extends UserSignInOptions {
  /**
   * On Node, `loopbackBrowser()`. A function is called for each sign-in, with the redirect URI that the client has
   * registered before, if any.
   */
  browser: Browser | ((registeredUri: string | undefined) => Awaitable<Browser>);
  /** Goes on although `issuer`, which must be set, does not advertise PKCE. S256 is still used. Default: false. */
  assumePkce?: boolean;
}

/**
 * Signs a person in when a server asks for it, with the authorization code flow, and keeps them signed in.
 *
 * @example await connect(url, { auth: oauth({ browser: loopbackBrowser(), store: fileCredentials() }) });
 */
export function oauth(options: OAuthOptions): OAuth {
  checkOptions(options, ['browser'], [...USER_SIGN_IN_KEYS, 'assumePkce']);
  if (options.assumePkce && !options.issuer)
    throw new TielineError('INVALID_OPTION', '`assumePkce` holds for one issuer: set `issuer` too.');

  const grant = userGrant(options, async (request) => {
    const { issuer, http, resource, scopes, signal } = request;
    const { metadata } = issuer;
    if (!options.assumePkce) requirePkce(metadata);
    const url = http.check(metadata.authorization_endpoint, 'authorization endpoint');
    const registeredUri = request.registration?.kind === 'dynamic' ? request.registration.redirectUri : undefined;
    const browser = typeof options.browser === 'function' ? await options.browser(registeredUri) : options.browser;
    try {
      const registration = await register(request, options, 'authorization_code', browser.redirectUri);
      const state = generateRandomState();
      const verifier = generateRandomCodeVerifier();
      const query = encodeForm({
        // OpenID providers ignore `offline_access` unless they are told to ask for consent.
        prompt: scopes.includes('offline_access') && lists(metadata.scopes_supported, 'openid') ? 'consent' : undefined,
        ...options.parameters,
        response_type: 'code',
        client_id: registration.clientId,
        redirect_uri: browser.redirectUri,
        scope: scopes.join(' '),
        resource,
        state,
        code_challenge: await calculatePKCECodeChallenge(verifier),
        code_challenge_method: 'S256',
      });
      for (const [name, value] of query) url.searchParams.set(name, value);

      const callback = await Promise.race([browser.visit(url, signal), aborted(signal)]);
      signal.throwIfAborted();
      const form = {
        grant_type: 'authorization_code',
        code: codeIn(String(callback), metadata, registration.clientId, state),
        code_verifier: verifier,
        redirect_uri: browser.redirectUri,
        resource,
      };
      return { registration, tokens: await issuer.token(clientOf(registration, options), form, signal) };
    } finally {
      await browser.close?.();
    }
  });
  return oauthWith(grant, options);
}

function requirePkce({ issuer, code_challenge_methods_supported }: AuthorizationServer): void {
  if (lists(code_challenge_methods_supported, 'S256')) return;
  throw new TielineError(
    'PKCE_UNSUPPORTED',
    `The issuer ${quote(issuer)} does not advertise PKCE with S256. If you know that it supports it, set \`issuer\` and \`assumePkce\`.`,
  );
}

/** Checks `iss` and `state` first: the error in a response that fails them is a stranger's, and is not shown. */
function codeIn(callback: string, metadata: AuthorizationServer, clientId: string, state: string): string {
  try {
    const code = validateAuthResponse(metadata, { client_id: clientId }, new URL(callback), state).get('code');
    if (code) return code;
    throw new Error('it has no code');
  } catch (error) {
    if (error instanceof AuthorizationResponseError) throw refusal('the sign-in', error.error, error.error_description);
    // No cause: it would hold the code.
    throw new TielineError(
      'SIGN_IN_FAILED',
      `The response cannot be the answer of ${quote(metadata.issuer)} to this sign-in: ${messageOf(error)}.`,
    );
  }
}
