/** A request to any of the APIs, in one form. */
export interface ModelRequest {
  system: string;
  tools: { name: string; description: string; schema: any }[];
  /** Everything that the user said. */
  questions: string[];
  /** Every tool result of the conversation, in order. */
  results: { name: string; text: string }[];
  /** The base64 of each image that arrived as an image. */
  images: string[];
  /** How many requests came before this one. */
  step: number;
  body: any;
}

export interface Reply {
  text?: string;
  calls?: [name: string, args?: unknown, id?: string][];
  /** Answer with status 400 and this message. */
  error?: string;
  /** Reported for the input, and again for the output. Default 10. */
  tokens?: number;
  /** The model ran out of output tokens. */
  truncated?: boolean;
}

export interface Turn {
  text: string;
  calls: { id: string; name: string; args: unknown }[];
  tokens: number;
  truncated: boolean;
}

export interface Api {
  path: RegExp;
  key?(headers): string | undefined;
  /** Throws for a request that the API refuses. */
  read(body): Omit<ModelRequest, 'step' | 'body'>;
  whole(turn: Turn): unknown;
  events(turn: Turn): unknown[];
}

export function demand(condition: unknown, message: string): void {
  if (!condition) throw new Error(message);
}

export function demandNames(tools: { name: string }[], pattern: RegExp): void {
  for (const { name } of tools) demand(pattern.test(name), `The tool name ${name} does not match ${pattern}.`);
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, 'Tool names must be unique.');
}

export function demandAnswered(callIds: string[], resultIds: string[]): void {
  demand(`${callIds.toSorted()}` === `${resultIds.toSorted()}`, 'Each tool call must have exactly one result.');
}

export function everySchema(schema): any[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { properties = {}, $defs = {}, items, anyOf, oneOf, allOf, additionalProperties } = schema;
  const inner = [Object.values({ ...properties, ...$defs }), items, anyOf, oneOf, allOf, additionalProperties].flat();
  return [schema, ...inner.flatMap(everySchema)];
}

/** The parts of a message's content, which may also be one string. */
export const partsOf = (content): any[] => (typeof content === 'string' ? [{ text: content }] : (content ?? []));
export const textOf = (content): string =>
  partsOf(content)
    .flatMap(({ text }) => text ?? [])
    .join('\n');
export const piecesOf = (text: string): string[] => text.match(/\S*\s*/g)!.filter(Boolean);
