// A mistake in the options is an error that names it, and nothing is sent.
import { connect, loopbackBrowser, Server, savedLogin } from 'tieline';
import { apiKeys, clientCredentials, deviceCode, enterpriseManaged, jwtBearer, oauth } from 'tieline/auth';
import { testClient } from 'tieline/testing';
import { expect, it } from 'vitest';
import { connected, modernServer } from './mock-server.ts';

const server = new Server({ name: 'empty', version: '1.0.0' });
const browser = loopbackBrowser();
const service = { clientId: 'job', clientSecret: 'secret' };
const invalid = (words) => ({ code: 'INVALID_OPTION', message: expect.stringMatching(words) });

it.each([
  [{ timeout: 5 }, /no option "timeout".*timeoutMs/],
  [{ auth: 'a-token' }, /headers: \{ authorization/],
  [{ auth: apiKeys({ ada: 'a-key-of-some-length-0123456789' }) }, /way to sign in/],
  [{ roots: ['/home/ada'] }, /`roots` must be a list such as/],
  [{ info: { name: 'app' } }, /`info` needs/],
  [{ middleware: () => {} }, /`middleware` must be a list/],
])('refuses to connect with %j', async (options, words) => {
  const mock = await modernServer();
  await expect(connect(mock.url, options)).rejects.toMatchObject(invalid(words));
  expect(mock.seen).toEqual([]);
});

it.each([
  [/no option "onElicitation"/, () => connect(server, { onElicitation() {} })],
  [/no option "arg".*args/, () => connect({ command: process.execPath, arg: ['shop.js'] })],
  [/no option "answer".*answers/, () => testClient(server, { answer: [true] })],
  [/no option "scope".*scopes/, () => oauth({ browser, scope: 'read' })],
  [/`browser` is missing/, () => oauth()],
  [/`timeoutMs` must be/, () => oauth({ browser, timeoutMs: '5m' })],
  [/`onCode` is missing/, () => deviceCode({})],
  [/no option "browser"/, () => clientCredentials({ ...service, browser })],
  [/`privateKey` must be an object/, () => clientCredentials({ clientId: 'job', privateKey: '-----BEGIN' })],
  [/no option "alg"/, () => clientCredentials({ clientId: 'job', privateKey: { key: 'pem', alg: 'ES256' } })],
  [/`assertion` is missing/, () => jwtBearer(service)],
  [/`issuer` is missing/, () => enterpriseManaged({ ...service, identityProvider: service, identityAssertion: 'a' })],
  [/no option "port"/, () => loopbackBrowser({ port: 8976 })],
  [/no option "interactiv"/, () => savedLogin({ interactiv: true })],
])('says %s', async (words, mistake) => {
  await expect(async () => mistake()).rejects.toMatchObject(invalid(words));
});

it.each([
  [/no option "timeout".*timeoutMs/, (client) => client.callTool('pay', {}, { timeout: 5 })],
  [/no option "fresh"/, (client) => client.listTools({ fresh: true })],
  [/no option "onprogress"/, (client) => client.task('t1').wait({ onprogress() {} })],
  [/no option "toolListChanged"/, (client) => client.watch({ toolListChanged: true }, () => {})],
  [/callTool\(name, args\)/, (client) => client.callTool({ name: 'pay', arguments: {} })],
  [/readResource\(uri\)/, (client) => client.readResource({ uri: 'a://b' })],
])('says of a call %s', async (words, mistake) => {
  const mock = await modernServer();
  await expect(mistake(await connected(mock.url))).rejects.toMatchObject(invalid(words));
  expect(mock.seen.map(({ name }) => name)).toEqual(['server/discover']);
});

it('refuses to sign in to what is no URL', async () => {
  await expect(oauth({ browser }).signIn('shop.example')).rejects.toMatchObject({ code: 'INVALID_TARGET' });
});
