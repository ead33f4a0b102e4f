// An option that is misspelt and ignored would be a restriction that its author believes in, and that does not hold.
import { apiKeys, bearer, clientCredentials, introspection } from 'tieline/auth';
import { audit, concurrencyLimit, rateLimit, timeLimit } from 'tieline/guards';
import { charge, pay } from 'tieline/x402';
import { expect, it } from 'vitest';

const key = 'a-key-0123456789';
const typo: any = { typo: true };

it.each(
  [introspection, bearer, audit, rateLimit, timeLimit, concurrencyLimit, charge, pay].map((make) => [make.name, make]),
)('%s refuses an option that it does not have', (_name, make: any) => {
  expect(() => make(typo)).toThrow('There is no option "typo"');
});

it.each([
  ['There is no option "typo"', () => apiKeys({ ci: key }, typo)],
  ['There is no option "typo"', () => apiKeys({ ci: { key, ...typo } })],
  ['`ci.expiresAt` is no time', () => apiKeys({ ci: { key, expiresAt: Date.parse('soon') } })],
  ['The key of "ci" is missing', () => apiKeys({ ci: null as any })],
  ['`authMethod` is "post"', () => introspection({ clientId: 'a', clientSecret: 'b', authMethod: 'post' } as any)],
  ['`onRefusal` is true. Give a function', () => apiKeys({ ci: key }, { onRefusal: true as any })],
  ['`by` is "ip". Give a function', () => rateLimit({ limit: 1, windowMs: 1, by: 'ip' as any })],
  ['`required` is "false". Give true or false', () => audit({ required: 'false' as any })],
  ['`sink` must be', () => audit({ sink: null as any })],
  [
    '`timeoutMs` is 2147483648. Give a whole number of milliseconds, from 1 to',
    () => timeLimit({ timeoutMs: 2 ** 31 }),
  ],
  ['needs `verify`', () => bearer({} as any)],
  ['Give a list of scopes', () => clientCredentials({ clientId: 'a', clientSecret: 'b', scopes: 'read' as any })],
])('a mistaken option is refused at once, with %j', (message, make) => {
  expect(make).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(message) }));
});
