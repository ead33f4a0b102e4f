import { isObject, type JsonObject } from '../../protocol/json.ts';
import {
  alwaysRequired,
  constantsOf,
  ownTypeOf,
  partsOf,
  propertiesOf,
  referenced,
  requiredOf,
} from '../schema-shape.ts';
import { safeJson, safeLine } from './output.ts';

/** One argument of a tool or prompt, in text that is safe to print. */
export interface Parameter {
  readonly name: string;
  /** As in `limit?: integer = 10`. */
  readonly declaration: string;
  readonly description: string | undefined;
}

/** References can make a small schema describe a huge type. Past this many parts, a type ends in an ellipsis. */
const MOST_PARTS = 200;
const DEEPEST = 12;

export function parametersOf(root: JsonObject): Parameter[] {
  const required = alwaysRequired(root);
  return [...propertiesOf(root)].map(([name, schema]) => {
    const parts = partsOf(schema, root);
    const fallback = parts.find((part) => part.default !== undefined)?.default;
    const description = parts.find((part) => typeof part.description === 'string')?.description;
    const declaration = `${member(name, required)}: ${typeText(schema, root)}`;
    return {
      name: safeLine(name),
      declaration: fallback === undefined ? declaration : `${declaration} = ${safeLine(safeJson(fallback), 60)}`,
      description: description as string | undefined,
    };
  });
}

/** A schema in the notation of TypeScript, with JSON Schema's `integer`. A recursive reference appears by its name. */
export function typeText(schema: unknown, root: JsonObject): string {
  let partsLeft = MOST_PARTS;

  function alternatives(part: unknown, outer: readonly unknown[]): string[] {
    if (!isObject(part)) return [part === false ? 'never' : 'any'];
    if (partsLeft-- <= 0 || outer.length > DEEPEST) return ['…'];
    const within = [...outer, part];
    if (typeof part.$ref === 'string') {
      const target = referenced(part, root);
      const name = part.$ref === '#' ? 'this' : safeLine(part.$ref.split('/').at(-1), 60);
      return target === undefined || within.includes(target) ? [name] : alternatives(target, within);
    }
    const constants = constantsOf(part);
    if (constants.length > 0) return constants.map((value) => safeJson(value));
    const union = part.anyOf ?? part.oneOf;
    if (Array.isArray(union) && !part.properties) return union.flatMap((branch) => alternatives(branch, within));
    if (Array.isArray(part.allOf) && !part.type) return [part.allOf.map((each) => grouped(each, within)).join(' & ')];
    return [ownTypeOf(part) ?? 'any'].flat().map((type) => {
      if (type === 'object') return objectText(part, within);
      if (type === 'array') return arrayText(part, within);
      return safeLine(typeof part.format === 'string' && type === 'string' ? `string<${part.format}>` : type, 60);
    });
  }

  function text(part: unknown, outer: readonly unknown[]): string {
    return [...new Set(alternatives(part, outer))].join(' | ');
  }

  function grouped(part: unknown, outer: readonly unknown[]): string {
    const all = [...new Set(alternatives(part, outer))];
    return all.length > 1 ? `(${all.join(' | ')})` : all.join('');
  }

  function arrayText({ prefixItems, items }: JsonObject, outer: readonly unknown[]): string {
    const tuple = prefixItems ?? items;
    if (!Array.isArray(tuple)) return `${grouped(items, outer)}[]`;
    return `[${tuple.map((item) => text(item, outer)).join(', ')}]`;
  }

  function objectText(part: JsonObject, outer: readonly unknown[]): string {
    const required = requiredOf(part);
    const members = Object.entries(isObject(part.properties) ? part.properties : {}).map(
      ([name, inner]) => `${member(name, required)}: ${text(inner, outer)}`,
    );
    const others = part.additionalProperties;
    if (isObject(others) && Object.keys(others).length > 0) members.push(`[key]: ${text(others, outer)}`);
    return members.length > 0 ? `{ ${members.join(', ')} }` : 'object';
  }

  return text(schema, []);
}

function member(name: string, required: ReadonlySet<unknown>): string {
  return `${/^[\w$.-]+$/.test(name) ? name : safeJson(name)}${required.has(name) ? '' : '?'}`;
}
