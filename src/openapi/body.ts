// The `body` argument: how it is described to a model, and how it is sent.
import { randomUUID } from 'node:crypto';
import { ToolError } from '../protocol/errors.ts';
import { isObject, type JsonObject, quote } from '../protocol/json.ts';
import { type ApiDocument, booleanOf, follow, objectOf, textOf } from './document.ts';
import { essence, FORM, isJson, isText, MULTIPART } from './media-types.ts';
import type { RequestBody } from './operation.ts';
import { isBinary, propertiesOf } from './schema.ts';
import { joinPairs, type Styled, toPairs, verbatim } from './styles.ts';

export interface BodyFormat {
  /** The document's schema where the argument has that shape, and otherwise that of a string. */
  readonly schema: unknown;
  /** The body, with its Content-Type. */
  encode(value: unknown): { readonly type: string; readonly content: string | Blob };
}

interface Part {
  readonly name: string;
  readonly content: string | Uint8Array<ArrayBuffer>;
  readonly type?: string;
  readonly filename?: string;
}

const BYTES = 'application/octet-stream';

export function bodyFormat(document: ApiDocument, body: RequestBody): BodyFormat {
  const { mediaType, schema } = body;
  const kind = essence(mediaType);
  if (kind === FORM) {
    const fields = (value: unknown): string =>
      joinPairs(
        fieldsOf(value).flatMap(([name, field]) => toPairs(styleOf(body, name, field), field)),
        '&',
      );
    return { schema: schema ?? { type: 'object' }, encode: (value) => ({ type: mediaType, content: fields(value) }) };
  }
  if (kind.startsWith('multipart/')) {
    const files = fileFields(document, schema);
    const parts = (value: unknown): Part[] =>
      fieldsOf(value).flatMap(([name, field]) => partsOf(body, name, field, files.get(name)));
    return {
      schema: schema ?? { type: 'object' },
      encode: (value) => multipart(kind.includes('*') ? MULTIPART : kind, parts(value)),
    };
  }
  const described = follow(document, schema);
  if (isJson(kind) || (kind === '*/*' && schema !== undefined && !isBinary(described))) {
    const type = kind.includes('*') ? 'application/json' : mediaType;
    return { schema: schema ?? {}, encode: (value) => ({ type, content: JSON.stringify(value) }) };
  }
  if (isText(kind)) {
    const plain = described.type === 'string' && !isBinary(described);
    return {
      schema: plain ? schema : { type: 'string', description: `The text of the body, as ${kind}.` },
      encode: (value) => ({ type: kind.includes('*') ? 'text/plain' : mediaType, content: String(value) }),
    };
  }
  return {
    schema: { type: 'string', format: 'binary', contentMediaType: kind },
    encode(value) {
      const { content, type = BYTES } = fileOf('body', value);
      return { type: kind.includes('*') ? type : mediaType, content: new Blob([content]) };
    },
  };
}

function fieldsOf(value: unknown): [string, unknown][] {
  if (!isObject(value)) throw new ToolError('body must be an object, with one property for each field of the form.');
  return Object.entries(value).filter(([, field]) => field !== null);
}

/** Without a style of its own, a field that holds an object is sent as JSON. */
function styleOf({ encoding }: RequestBody, name: string, value: unknown): Styled {
  const { style, explode, allowReserved, contentType } = objectOf(encoding[name]);
  const styled = style !== undefined || explode !== undefined || allowReserved !== undefined;
  return {
    name,
    style: textOf(style) ?? 'form',
    explode: booleanOf(explode) ?? (style ?? 'form') === 'form',
    allowReserved: booleanOf(allowReserved) === true,
    json: !styled && (isObject(value) || isJson(String(contentType))),
  };
}

/** The fields that hold a file or several, each with its schema. */
function fileFields(document: ApiDocument, schema: unknown): Map<string, JsonObject> {
  const leaves = [...propertiesOf(document, schema)].map(([name, property]) => {
    const field = follow(document, property);
    return [name, field.items ? follow(document, field.items) : field] as const;
  });
  return new Map(leaves.filter(([, leaf]) => isBinary(leaf)));
}

function partsOf(body: RequestBody, name: string, value: unknown, file: JsonObject | undefined): Part[] {
  const { contentType, style, explode } = objectOf(body.encoding[name]);
  // A list or a range of types leaves the choice to the sender.
  const stated = [contentType, file?.contentMediaType].map(textOf).find((type) => type && !/[*,\r\n]/.test(type));
  if (file) {
    return [value].flat().map((item) => {
      const { content, type = stated ?? BYTES, filename = name } = fileOf(`body.${name}`, item);
      return { name, content, type, filename };
    });
  }
  if (style !== undefined || explode !== undefined) {
    const styled = { ...styleOf(body, name, value), allowReserved: false };
    return toPairs(styled, value, verbatim).map(([key, content]) => ({ name: key, content }));
  }
  if (stated && isJson(stated)) return [{ name, content: JSON.stringify(value), type: stated }];
  return [value]
    .flat()
    .map((item) =>
      typeof item === 'object'
        ? { name, content: JSON.stringify(item), type: 'application/json' }
        : { name, content: String(item), type: stated },
    );
}

/** Reads Base64, or a data URL, which can also give a type and a name: `data:image/png;name=cat.png;base64,…`. */
function fileOf(argument: string, value: unknown): Omit<Part, 'name'> {
  const [prefix = '', type, filename] =
    /^data:([\w.+-]+\/[\w.+-]+)?(?:;name=([^;,]+))?;base64,/.exec(String(value)) ?? [];
  const base64 = String(value).slice(prefix.length).replace(/\r?\n/g, '');
  if (/[^\w+/=-]/.test(base64) || base64.length % 4 === 1)
    throw new ToolError(`${argument} must be the file's bytes in Base64, and ${quote(value)} is not.`);
  return { content: Buffer.from(base64, 'base64'), type, filename };
}

/** FormData cannot give a type to a part that is no file, which a JSON field needs. */
function multipart(kind: string, parts: readonly Part[]): { type: string; content: Blob } {
  const boundary = randomUUID();
  const quoted = (text: string): string => `"${text.replace(/["\\\r\n]/g, encodeURIComponent)}"`;
  const pieces = parts.flatMap(({ name, content, type, filename }) => [
    `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`,
    filename === undefined ? '' : `; filename=${quoted(filename)}`,
    type === undefined ? '' : `\r\nContent-Type: ${type}`,
    '\r\n\r\n',
    content,
    '\r\n',
  ]);
  return { type: `${kind}; boundary=${boundary}`, content: new Blob([...pieces, `--${boundary}--\r\n`]) };
}
