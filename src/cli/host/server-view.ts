import type { ServerState } from '../../host/server-connection.ts';
import { paint, safe, safeLine } from '../terminal/output.ts';

const COLOURS = {
  ready: 'green',
  failed: 'red',
  disabled: 'dim',
  connecting: 'yellow',
  'needs-login': 'yellow',
  'needs-approval': 'yellow',
} as const;

/** A server's status on one line, and under it its tools or what is wrong. */
export function describeServer({ name, status, protocolVersion, file, reason, tools, skipped }: ServerState): string {
  const facts = [protocolVersion, file].flatMap((fact) => (fact ? [safeLine(fact)] : []));
  const width = Math.min(40, Math.max(0, ...tools.map((tool) => tool.name.length)));
  const room = Math.max(20, (process.stdout.columns || 120) - width - 5);
  const lines = [
    ...(reason && status !== 'disabled' ? safe(reason).split('\n') : []),
    ...tools.map((tool) =>
      `${safeLine(tool.name).padEnd(width)}  ${paint('dim', safeLine(tool.description ?? '', room))}`.trimEnd(),
    ),
    ...skipped.map((tool) => `${safeLine(tool.name)} ${paint('yellow', 'is left out.')} ${safeLine(tool.reason)}`),
    ...(status === 'ready' && tools.length === 0 ? [paint('dim', 'no tools')] : []),
  ];
  const heading = `${paint('bold', safeLine(name))}  ${paint(COLOURS[status], status)}  ${paint('dim', facts.join('  '))}`;
  return [heading, ...lines.map((line) => `  ${line}`)].join('\n');
}
