import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileCredentials, savedLogin } from 'tieline';
import { readConfig } from 'tieline/host';
import { expect, it, onTestFinished } from 'vitest';
import { gatekeeper } from '../../src/host/policy.ts';
import { callAs } from '../auth/call-as.ts';
import { standIns } from '../auth/stand-in.ts';

const sample = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8');

function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'tieline-')));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

it('refreshes a login that was saved in format 1', async () => {
  const { issuer, server } = await standIns();
  const file = join(scratch(), 'credentials.json');
  writeFileSync(
    file,
    sample('credentials-1.json')
      .replaceAll('{server}', new URL(server.url).origin)
      .replaceAll('{issuer}', issuer.origin),
  );
  let asked;
  issuer.before['/token'] = ({ params }) => {
    asked = params;
    return { body: { access_token: 'fresh', token_type: 'bearer' } };
  };
  server.before['/mcp'] = ({ headers }) => (headers.authorization === 'Bearer fresh' ? { status: 418 } : undefined);
  await expect(callAs(savedLogin({ store: fileCredentials(file) }), server)).rejects.toThrow(/418/);
  expect(asked).toMatchObject({ grant_type: 'refresh_token', refresh_token: 'sample-refresh-token' });
});

it("honours an approval of a project's server that was saved in format 1", async () => {
  const [home, cwd] = [scratch(), scratch()];
  const file = join(cwd, '.mcp.json');
  writeFileSync(file, '{ "mcpServers": { "shop": { "command": "node", "args": ["shop.js"] } } }');
  const status = async () => (await readConfig({ home, cwd, env: { TIELINE_HOME: home } })).servers[0].status;
  expect(await status()).toBe('needs-approval');
  mkdirSync(join(home, 'approved'));
  const name = createHash('sha256')
    .update(JSON.stringify([file, 'shop']))
    .digest('hex');
  writeFileSync(
    join(home, 'approved', `${name}.json`),
    sample('project-approval-1.json').replace('"{file}"', JSON.stringify(file)),
  );
  expect(await status()).toBe('configured');
});

it('honours a remembered approval of a tool in format 1', async () => {
  const { call: sampled, key } = JSON.parse(sample('tool-approval-1.json'));
  const call = { ...sampled, definition: sampled.tool };
  const { signal } = new AbortController();
  expect(await gatekeeper({})(call, signal)).toContain('approval');
  expect(await gatekeeper({ approvals: new Set([key]) })(call, signal)).toBeUndefined();
});
