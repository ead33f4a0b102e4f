import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { connect, nodeHandler, Server } from 'tieline';
import { beforeAll, describe, expect, it } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { modernServer } from './mock-server.ts';

const openssl = findProgram('openssl');
const CALL_OFTEN = `
  import { connect } from 'tieline';
  const client = await connect(process.argv[1]);
  for (let calls = 0; calls < 20; calls++) console.log((await client.callTool('greet')).content[0].text);
  await client.close();`;

describe.skipIf(!openssl)('a server on HTTPS, with a private certificate', () => {
  let folder: string;
  let port: number;
  let handshakes = 0;

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'tieline-https-'));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert';
    execFileSync(openssl!, [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
      cwd: folder,
      stdio: 'ignore',
    });
    const greeter = new Server({ name: 'greeter', version: '1.0.0' });
    greeter.tool('greet', { description: 'Greets.' }, () => 'Hello.');
    const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name)));
    const server = createServer({ key, cert }, nodeHandler(greeter)).on('secureConnection', () => handshakes++);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    ({ port } = server.address() as any);
    return () => {
      server.close().closeAllConnections();
      rmSync(folder, { recursive: true });
    };
  });

  // Node reads that variable only as it starts.
  const callTrusting = (host) =>
    promisify(execFile)(process.execPath, ['--input-type=module', '-e', CALL_OFTEN, `https://${host}:${port}/mcp`], {
      env: { NODE_EXTRA_CA_CERTS: join(folder, 'cert') },
    });

  it('is refused, with the way to trust it', async () => {
    await expect(connect(`https://127.0.0.1:${port}/mcp`)).rejects.toMatchObject({
      code: 'CONNECTION_FAILED',
      message: expect.stringMatching(/self.signed certificate.*NODE_EXTRA_CA_CERTS/),
    });
  });

  it('is reached over connections that it keeps, once NODE_EXTRA_CA_CERTS names the certificate', async () => {
    const before = handshakes;
    expect((await callTrusting('127.0.0.1')).stdout).toBe('Hello.\n'.repeat(20));
    // A call may set out just before the connection of the last is free again.
    expect(handshakes - before).toBeLessThan(5);
  });

  it('is refused under a name that the certificate does not have', async () => {
    await expect(callTrusting('localhost')).rejects.toThrow(/TielineError: Could not connect.*a name that it has/s);
  });
});

it('suggests http:// for a server that has no TLS', async () => {
  const { url } = await modernServer();
  await expect(connect(url.replace('http', 'https'))).rejects.toThrow('use http://');
});
