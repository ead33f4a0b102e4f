import { createInterface } from 'node:readline';
import type { Browser, OAuthOptions } from '../../auth/client/authorization-code.ts';
import { loopbackBrowser } from '../../node/loopback-browser.ts';
import { note } from '../terminal/output.ts';

/** The port still listens, for a browser that can reach it. From any other, the person brings the address back. */
export function pastedBack(redirectUri: string | undefined): OAuthOptions['browser'] {
  const open = (url: URL): void => {
    note(`Open this address in a browser, on any machine:\n\n  ${url.href}\n`);
    note('If it ends at a page that cannot be reached, paste the address of that page here.');
  };
  return async (registeredUri): Promise<Browser> => {
    const loopback = await loopbackBrowser({ redirectUri, open })(registeredUri);
    const lines = createInterface({ input: process.stdin });
    const pasted = (state: string | null): Promise<URL> =>
      new Promise((resolve) => {
        lines.on('line', (line) => {
          // Browsers hide the scheme, and people add quotes.
          const query = /\?([^\s"'<>#]*)/.exec(line)?.[1];
          const callback = new URL(`?${query ?? ''}`, loopback.redirectUri);
          if (callback.searchParams.get('state') === state && !callback.searchParams.has('code_challenge'))
            resolve(callback);
          else if (line.trim())
            note(`That is not it. Paste the whole address, which starts with ${loopback.redirectUri}`);
        });
      });
    return {
      redirectUri: loopback.redirectUri,
      visit: (url, signal) => Promise.race([pasted(url.searchParams.get('state')), loopback.visit(url, signal)]),
      async close(): Promise<void> {
        lines.close();
        process.stdin.destroy();
        await loopback.close?.();
      },
    };
  };
}
