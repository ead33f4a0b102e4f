// Turns the schemas of a document into JSON Schema 2020-12 that stands by itself.
import { isObject, isStringArray, type JsonObject, nestsDeeperThan, pick } from '../protocol/json.ts';
import { type ApiDocument, booleanOf, follow, listOf, objectOf } from './document.ts';
import { flaw } from './flaw.ts';
import { isText } from './media-types.ts';

export interface SchemaContext {
  readonly document: ApiDocument;
  /** A schema follows no further `$ref` once those that it followed have this many subschemas. */
  readonly reach: number;
  /** Told of what makes a tool poorer, but leaves it usable. */
  warn(message: string): void;
}

const MAX_SUBSCHEMAS = 20_000;
const MAX_DEPTH = 50;
const MAX_INLINE_DEPTH = 20;

const DESCRIBING = ['type', 'title', 'description', 'deprecated', 'contentMediaType', 'contentEncoding'];
const CONSTRAINING = ['const', 'enum', 'default', 'format', 'uniqueItems'];
const NUMERIC = 'minimum maximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties'.split(
  ' ',
);
const NESTED = ['items', 'prefixItems', 'additionalProperties', 'allOf', 'anyOf', 'oneOf'];
const NESTED_CONSTRAINING = ['not', 'if', 'then', 'else', 'contains', 'propertyNames'];

/**
 * Converts the schemas that `build` passes to `convert`, and returns what `build` made of them. A `$ref` that is
 * used once is written in place, and the others go to `$defs`, so the size stays linear.
 *
 * An output schema keeps names, types and descriptions, and drops the constraints. Clients refuse a result that
 * breaks its schema, and APIs outgrow their documents.
 */
export function standaloneSchema(
  { document, reach, warn }: SchemaContext,
  side: 'input' | 'output',
  build: (convert: (schema: unknown) => JsonObject) => JsonObject,
): JsonObject {
  const uses = new Map<string, JsonObject[]>();
  const hiddenBy = side === 'input' ? 'readOnly' : 'writeOnly';
  const described = new Map<unknown, Map<string, unknown>>();
  let count = 0;

  /** `whole` is the schema that this one is a branch of, which may describe the properties that it requires. */
  function convert(source: unknown, depth = 0, whole = source): JsonObject {
    if (++count > MAX_SUBSCHEMAS || depth > MAX_DEPTH)
      throw flaw(`A schema has more than ${MAX_SUBSCHEMAS} parts or ${MAX_DEPTH} levels. Move some behind a $ref.`);
    if (!isObject(source)) return source === false ? { not: {} } : {};
    const inner = (value: unknown): unknown =>
      Array.isArray(value) ? value.map(inner) : typeof value === 'boolean' ? value : convert(value, depth + 1);
    const each = (members: [string, unknown][]): JsonObject =>
      Object.fromEntries(members.map(([name, member]) => [name, inner(member)]));

    const { $ref, ...beside } = source;
    if (typeof $ref === 'string') {
      // Only 3.1 lets constraints stand beside a reference.
      const own = convert(document.version === '3.1' ? beside : pick(beside, ['description']), depth);
      const constrains = Object.keys(own).some((keyword) => keyword !== 'description');
      const use = constrains ? {} : own;
      if (!uses.get($ref)?.push(use)) uses.set($ref, [use]);
      const schema = constrains ? { ...own, allOf: [use, ...listOf(own.allOf)] } : use;
      return booleanOf(source.nullable) ? orNull(schema) : schema;
    }

    const schema = side === 'input' ? constraintsOf(source, warn) : {};
    Object.assign(schema, annotationsOf(source, side));
    for (const keyword of side === 'input' ? [...NESTED, ...NESTED_CONSTRAINING] : NESTED) {
      if (source[keyword] == null || (side === 'output' && source[keyword] === false)) continue;
      const branches = keyword.endsWith('Of') && listOf(source[keyword]).map((part) => convert(part, depth + 1, whole));
      schema[renamed(keyword, source)] = branches || inner(source[keyword]);
    }
    if (isObject(source.patternProperties))
      schema.patternProperties = each(Object.entries(source.patternProperties).filter(([key]) => isPattern(key)));
    if (isObject(source.properties))
      schema.properties = each(Object.entries(source.properties).filter(([, member]) => !isHidden(member)));
    if (side === 'input' && isStringArray(source.required)) {
      const required = source.required.filter((name) => !isHidden(propertyOf(source, name) ?? propertyOf(whole, name)));
      if (required.length > 0) schema.required = required;
    }
    return booleanOf(source.nullable ?? source['x-nullable']) ? orNull(schema) : schema;
  }

  function propertyOf(schema: unknown, name: string): unknown {
    const own = objectOf(objectOf(schema).properties);
    if (Object.hasOwn(own, name)) return own[name];
    if (!described.has(schema)) described.set(schema, propertiesOf(document, schema));
    return described.get(schema)?.get(name);
  }

  function isHidden(property: unknown): boolean {
    return booleanOf(follow(document, property)[hiddenBy]) === true;
  }

  const root = build(convert);
  const end = count + reach;
  const converted = new Map<string, JsonObject>();
  // Breadth first, since the iterator also visits the references that it finds: the nearest ones are kept.
  for (const reference of uses.keys()) {
    follow(document, { $ref: reference });
    if (count >= end) warn('Some schemas are too large to give in full. Their deepest parts accept any value.');
    converted.set(reference, count < end ? convert(document.target(reference)) : {});
  }

  const $defs = place(uses, converted);
  return Object.keys($defs).length > 0 ? { ...root, $defs } : root;
}

/** Fills each use of a reference with its schema, or points it into the `$defs` that are returned. */
function place(uses: ReadonlyMap<string, JsonObject[]>, converted: ReadonlyMap<string, JsonObject>): JsonObject {
  const $defs: JsonObject = {};
  const define = (reference: string): void => {
    let name = reference.replace(/.*\/|#$/g, '').replace(/[^\w.-]/g, '_') || 'schema';
    while (name in $defs) name += '_';
    $defs[name] = converted.get(reference);
    for (const use of uses.get(reference) ?? []) use.$ref = `#/$defs/${name}`;
  };
  for (const [reference, { length }] of uses) if (length > 1) define(reference);
  // Backwards, so that a schema is complete before it is copied into the one that uses it.
  for (const [reference, [use, another]] of [...uses].reverse()) {
    if (!use || another) continue;
    if (nestsDeeperThan(converted.get(reference), MAX_INLINE_DEPTH)) define(reference);
    else Object.assign(use, { ...converted.get(reference), ...use });
  }
  return $defs;
}

/** The properties of an object schema, with those of the schemas that it is composed of. */
export function propertiesOf(document: ApiDocument, source: unknown): Map<string, unknown> {
  const found = new Map<string, unknown>();
  const parts = new Set([source]);
  // The iterator also visits what is added on the way. The nearest description wins, and of equals the last.
  for (const part of parts) {
    const { properties, allOf, anyOf, oneOf } = follow(document, part);
    for (const [name, property] of Object.entries(objectOf(properties)))
      if (!found.has(name)) found.set(name, property);
    for (const inner of [allOf, anyOf, oneOf].flatMap(listOf).reverse()) parts.add(inner);
  }
  return found;
}

/** Whether a schema stands for raw bytes, which an argument carries as Base64. */
export function isBinary({ type, format, contentMediaType, contentEncoding }: JsonObject): boolean {
  return (
    type === 'file' ||
    format === 'binary' ||
    (contentMediaType !== undefined && contentEncoding === undefined && !isText(String(contentMediaType)))
  );
}

function annotationsOf(source: JsonObject, side: 'input' | 'output'): JsonObject {
  const schema = pick(
    source,
    DESCRIBING.filter((keyword) => source[keyword] !== null),
  );
  if (isBinary(source)) Object.assign(schema, { type: 'string', contentEncoding: 'base64' });
  const examples = side === 'output' ? source.enum : (source.examples ?? [source.example]);
  const short = listOf(examples).filter((example) => example !== undefined && isFlat(example));
  if (short.length > 0) schema.examples = short;
  return schema;
}

function constraintsOf(source: JsonObject, warn: SchemaContext['warn']): JsonObject {
  const schema = pick(source, CONSTRAINING);
  // A YAML alias can make a few lines stand for a value without end, so only plain values are copied.
  for (const keyword of ['const', 'enum', 'default'])
    if (![schema[keyword]].flat().every(isFlat)) delete schema[keyword];
  // Generators often quote a bound, and a client refuses a whole schema for that.
  for (const keyword of NUMERIC) {
    const bound = Number(String(source[keyword]).trim() || undefined);
    if (Number.isFinite(bound)) schema[keyword] = bound;
  }
  // "url" is no format of JSON Schema, and validators that know it refuse private addresses.
  if (schema.format === 'url' || schema.format === 'binary') delete schema.format;
  if (isPattern(source.pattern)) schema.pattern = source.pattern;
  for (const [exclusive, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    // Before 3.1 this is a flag on the bound.
    const value = source[exclusive] === true ? schema[bound] : source[exclusive];
    if (typeof value === 'number') schema[exclusive] = value;
    if (source[exclusive] === true) delete schema[bound];
  }
  if (source.type === 'string' && listOf(schema.enum).some((choice) => typeof choice === 'number'))
    warn('An enum of strings has numbers without quotes. Quote them, or 1.0 and 01 are both sent as 1.');
  if (Array.isArray(schema.enum)) schema.enum = schema.enum.map((choice) => asType(choice, source.type));
  // Generators put the choices of a list's items on the list, where no value could pass.
  if (source.type === 'array') delete schema.enum;
  return schema;
}

/** YAML reads the unquoted choices of a string, such as 1 or true, as other types, and generators quote numbers. */
function asType(choice: unknown, type: unknown): unknown {
  if (type === 'string') return choice === null ? null : String(choice);
  const isNumeric = (type === 'integer' || type === 'number') && /^-?\d+(\.\d+)?$/.test(String(choice));
  return isNumeric ? Number(choice) : choice;
}

function renamed(keyword: string, source: JsonObject): string {
  if (keyword === 'items' && Array.isArray(source.items)) return 'prefixItems';
  // The branches of real documents overlap, and the API tells them apart by a discriminator.
  return keyword === 'oneOf' && source.anyOf === undefined ? 'anyOf' : keyword;
}

function orNull(schema: JsonObject): JsonObject {
  if (typeof schema.type !== 'string' || schema.allOf || schema.anyOf) return { anyOf: [schema, { type: 'null' }] };
  schema.type = [schema.type, 'null'];
  if (Array.isArray(schema.enum) && !schema.enum.includes(null)) schema.enum = [...schema.enum, null];
  return schema;
}

function isFlat(value: unknown): boolean {
  return typeof value !== 'object' || value === null;
}

/** A pattern in another language's syntax is left for the API to check. */
function isPattern(value: unknown): boolean {
  try {
    return typeof value === 'string' && Boolean(new RegExp(value, 'u'));
  } catch {
    return false;
  }
}
