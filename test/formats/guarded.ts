// The guards and the calls that wrote fixtures/guards-1.json.
import { audit, rateLimit } from 'tieline/guards';
import { archive, SECRETS } from './archive.ts';

export const ACCEPTED = { q1: { action: 'accept' } };

export function limited(backend) {
  const archived = archive('any', { secrets: SECRETS, backend });
  archived.server.use(
    rateLimit({ limit: 1, windowMs: 60_000, tools: ['talk'], by: () => 'team' }),
    rateLimit({ limit: 1, windowMs: 60_000, tools: ['ask', 'task'], perTool: true }),
  );
  return archived;
}

/** The audit lines of a plain call, a refusal, a question with its answer, and a task up to its question. */
export async function auditedLines(): Promise<string[]> {
  const { server, modern, close } = archive('any', {});
  let text = '';
  server.use(audit({ sink: { write: (lines) => (text += lines) }, arguments: ['size'], required: true }));
  await modern('tools/call', { name: 'talk' });
  await modern('tools/call', { name: 'absent' });
  const ask = { name: 'ask', arguments: { size: 1, note: 'private' } };
  const { requestState } = await modern('tools/call', ask);
  await modern('tools/call', { ...ask, requestState, inputResponses: ACCEPTED });
  await modern('tools/call', { name: 'task' });
  await close();
  return text.trimEnd().split('\n');
}
