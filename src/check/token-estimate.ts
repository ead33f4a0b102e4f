import type { Tool } from '../protocol/features.ts';
import { pick } from '../protocol/json.ts';

const BYTES_A_TOKEN = 4;

/** Roughly the tokens of a text: one for four bytes. */
export function estimateTextTokens(text: string): number {
  return Math.ceil(new TextEncoder().encode(text).length / BYTES_A_TOKEN);
}

/** Roughly the tokens that a tool adds to every request to a model. */
export function estimateTokens(tool: Tool): number {
  return estimateTextTokens(JSON.stringify(pick(tool, ['name', 'description', 'inputSchema'])));
}
