import { isObject, type JsonObject } from './json.ts';

/** The object that a text spells in JSON, if it does. The parser's error is dropped: it quotes what may be secret. */
export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
