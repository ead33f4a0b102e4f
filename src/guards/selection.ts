import { isStringArray } from '../protocol/json.ts';
import { badOption } from '../protocol/option-checks.ts';
import type { ServerCall } from '../server/server-call.ts';

/** Which calls a limit applies to. */
export interface Selection {
  /** Only calls of these tools. Default: every tool call, resource read and prompt. Lists are always free. */
  readonly tools?: readonly string[];
}

export function selector({ tools }: Selection): (call: ServerCall) => boolean {
  checkTools(tools);
  if (tools === undefined) return (call) => call.operation !== undefined;
  const names = new Set(tools);
  return ({ operation, target }) => operation !== undefined && target?.kind === 'tool' && names.has(target.name);
}

export function checkTools(tools: unknown): void {
  if (tools !== undefined && !isStringArray(tools)) throw badOption('tools', tools, 'Give a list of tool names.');
}
