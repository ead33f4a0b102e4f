import { matchesAny } from '../host/glob.ts';
import { checkKeys } from '../protocol/check-keys.ts';
import { messageOf, TielineError } from '../protocol/errors.ts';
import type { Implementation } from '../protocol/features.ts';
import { isObject, isStringArray, type JsonObject, quote } from '../protocol/json.ts';
import type { Access, Source, Target } from '../server/source.ts';
import { checkServerVariables, invalidOption } from './base-url.ts';
import { type ApiDocument, type DocumentOptions, follow, listOf, loadDocument, objectOf, textOf } from './document.ts';
import { type Endpoint, METHODS } from './operation.ts';
import { isReading, operationTool, type ToolOptions } from './tool.ts';

/** Patterns, in which `*` stands for any text. */
export interface OperationFilter {
  readonly tags?: readonly string[];
  /** As the document writes them, such as `/pets/*`. */
  readonly paths?: readonly string[];
  /** An `operationId`, or a tool's name. */
  readonly operations?: readonly string[];
}

export interface OpenApiOptions extends DocumentOptions, ToolOptions, Access {
  /** Also offer the operations that are not GET, HEAD or OPTIONS. Default false. */
  readonly write?: boolean;
  /** Offer only the operations that match each list that is given. */
  readonly include?: OperationFilter;
  /** Leave out the operations that match any list. It wins over `include`. */
  readonly exclude?: OperationFilter;
}

/** An operation that did not become a tool. */
export interface SkippedOperation {
  /** Its method and path, such as `POST /pets`. */
  readonly operation: string;
  readonly cause: 'write' | 'filter' | 'flaw';
  readonly reason: string;
}

export interface OpenApiSource extends Source {
  /** The API's title and version, for `new Server`. */
  readonly info: Implementation;
  /** The names of the tools. */
  readonly tools: readonly string[];
  readonly skipped: readonly SkippedOperation[];
  /** What is probably a mistake, such as a missing credential or a filter that matches nothing. */
  readonly warnings: readonly string[];
}

const MAX_NAME = 128;
const FACETS = ['tags', 'paths', 'operations'] as const;

type Facets = Record<(typeof FACETS)[number], readonly string[]>;

/**
 * A Source with one tool for each operation of an OpenAPI 3.0 or 3.1, or Swagger 2.0, document: a file's path, a
 * URL, or the parsed object. It rejects with INVALID_DOCUMENT if the whole document is unusable. A flawed operation
 * is only left out, and `skipped` says why.
 *
 * @example
 * const api = await openapi('petstore.yaml', { baseUrl: 'http://127.0.0.1:4010' });
 * const server = new Server(api.info);
 * server.mount(api);
 */
export async function openapi(source: string | URL | JsonObject, options: OpenApiOptions = {}): Promise<OpenApiSource> {
  checkFilters(options);
  const document = await loadDocument(source, options);
  const { scopes, visible } = options;
  const targets = new Map<string, Target<'tool'>>();
  const skipped: SkippedOperation[] = [];
  const warnings = new Set<string>();
  const all: Facets[] = [];
  const endpoints = endpointsOf(document, skipped);
  checkServerVariables([document.root, ...endpoints.flatMap(({ pathItem, fields }) => [pathItem, fields])], options);

  // Every operation takes its name, so that no filter changes the name of another.
  const names = new Set<string>();
  for (const endpoint of endpoints) {
    const { method, path, fields } = endpoint;
    const name = nameOf(endpoint, names);
    const facets = {
      tags: listOf(fields.tags).map(String),
      paths: [path],
      operations: [name, String(fields.operationId ?? name)],
    };
    all.push(facets);
    const skip = (cause: SkippedOperation['cause'], reason: string): void => {
      skipped.push({ operation: `${method} ${path}`, cause, reason });
    };
    const filtered = filteredBy(facets, options);
    if (filtered) skip('filter', `The filter on ${filtered} leaves it out.`);
    else if (options.write !== true && !isReading(method))
      skip('write', 'It may change something. Add --write (write) to offer it.');
    else {
      try {
        const tool = operationTool(document, endpoint, name, options, (warning) => warnings.add(warning));
        targets.set(name, { ...tool, scopes, visible });
      } catch (error) {
        if (error instanceof TielineError && error.code === 'INVALID_OPTION') throw error;
        skip('flaw', messageOf(error));
      }
    }
  }

  const broken = skipped.find(({ cause }) => cause === 'flaw');
  if (targets.size === 0 && broken)
    throw new TielineError('INVALID_DOCUMENT', `No operation can be offered. ${broken.operation}: ${broken.reason}`);
  if (all.length === 0) {
    const webhooks = document.root.webhooks ? ' It has only webhooks, which the API sends and does not receive.' : '';
    throw new TielineError('INVALID_DOCUMENT', `The document has no operation under "paths".${webhooks}`);
  }
  const list = [...targets.values()];
  const { title, version } = objectOf(document.root.info);
  return {
    info: { name: textOf(title) ?? 'openapi', version: String(version ?? '0') },
    tools: [...targets.keys()],
    skipped,
    warnings: [...warnings, ...idlePatterns(all, options)],
    kinds: ['tool'],
    list: (kind) => (kind === 'tool' ? list : []),
    resolve: (kind, name) => (kind === 'tool' ? targets.get(name) : undefined),
  };
}

function endpointsOf(document: ApiDocument, skipped: SkippedOperation[]): Endpoint[] {
  return Object.entries(objectOf(document.root.paths)).flatMap(([path, item]) => {
    if (path.startsWith('x-')) return [];
    try {
      const pathItem = follow(document, item);
      return Object.keys(pathItem)
        .filter((key) => METHODS.includes(key.toLowerCase()) && isObject(pathItem[key]))
        .map((key) => ({ method: key.toUpperCase(), path, pathItem, fields: follow(document, pathItem[key]) }));
    } catch (error) {
      skipped.push({ operation: path, cause: 'flaw', reason: messageOf(error) });
      return [];
    }
  });
}

/** The `operationId`, or else `get_pets_id` for `GET /pets/{id}`, in the characters that a tool's name may have. */
function nameOf({ method, path, fields }: Endpoint, taken: Set<string>): string {
  const clean = (text: string): string =>
    text
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .split(/[^\w.-]+/)
      .filter(Boolean)
      .join('_');
  const stem = clean(String(fields.operationId ?? '')) || clean(`${method.toLowerCase()} ${path}`);
  let name = stem.slice(0, MAX_NAME);
  for (let count = 2; taken.has(name); count++) name = `${stem.slice(0, MAX_NAME - 8)}_${count}`;
  taken.add(name);
  return name;
}

/** A misspelt filter would offer what it was meant to hide. */
function checkFilters({ include = {}, exclude = {} }: OpenApiOptions): void {
  for (const filter of [include, exclude]) {
    if (!isObject(filter) || !Object.values(filter).every((patterns) => isStringArray(patterns ?? [])))
      throw invalidOption("A filter holds lists of patterns, as in { tags: ['admin'] }.");
    checkKeys(filter, FACETS);
  }
}

function matches(values: readonly string[], patterns: readonly string[]): boolean {
  return values.some((value) => matchesAny(value, patterns));
}

function filteredBy(facets: Facets, { include, exclude }: OpenApiOptions): string | undefined {
  return FACETS.find((facet) => {
    const wanted = include?.[facet] ?? [];
    return matches(facets[facet], exclude?.[facet] ?? []) || (wanted.length > 0 && !matches(facets[facet], wanted));
  });
}

function idlePatterns(all: readonly Facets[], { include, exclude }: OpenApiOptions): string[] {
  return FACETS.flatMap((facet) =>
    [...(include?.[facet] ?? []), ...(exclude?.[facet] ?? [])]
      .filter((pattern) => !all.some((facets) => matches(facets[facet], [pattern])))
      .map((pattern) => `${quote(pattern)} matches none of the document's ${facet}.`),
  );
}
