import { setJson } from '../install/json-edit.ts';
import { TielineError } from '../protocol/errors.ts';
import type { Implementation } from '../protocol/features.ts';
import { isObject, type JsonObject, quote } from '../protocol/json.ts';
import { objectsIn, textIn } from './registry.ts';
import {
  isExactVersion,
  MAX_DESCRIPTION,
  type NamedInput,
  type Remote,
  SCHEMA_URL,
  type ServerJson,
  validateIcon,
  validateServer,
} from './server-json.ts';

/** What a manifest is made from. */
export interface ManifestSources {
  readonly packageJson: JsonObject;
  /** The earlier `server.json`, or an empty object. What it says stays, except for its name and versions. */
  readonly earlier: JsonObject;
  /** What the running server says of itself. */
  readonly serverInfo?: Implementation;
  readonly name?: string;
  readonly description?: string;
  /** The public address of the server. */
  readonly remote?: Remote;
  /** Whether the package is what users run. */
  readonly isPackage: boolean;
  /** The variables that the package needs. */
  readonly variables: readonly NamedInput[];
  readonly onWarning: (message: string) => void;
}

interface PackageName {
  readonly registryType?: unknown;
  readonly identifier?: unknown;
}

const FORGE =
  /^(?:(github|gitlab):|(?:[\w+]+:\/\/)?(?:[^@/]+@)?(?:www\.)?(github|gitlab)\.com[:/])?([\w-]+)\/([\w./-]+?)(?:\.git)?\/?(?:#.*)?$/;

/** A `server.json` for a package. It is not checked: see `problemsWith`. */
export async function buildManifest(sources: ManifestSources): Promise<JsonObject> {
  const { packageJson, earlier, serverInfo, remote, onWarning } = sources;
  const version = textIn(packageJson.version) ?? serverInfo?.version;
  if (serverInfo && serverInfo.version !== version)
    onWarning(`The server says that it is version ${quote(serverInfo.version)}, and package.json ${quote(version)}.`);
  const repository = repositoryOf(packageJson.repository);
  const icons = [];
  for (const icon of serverInfo?.icons ?? []) {
    if (!(await validateIcon(icon)).problem && icon.src.startsWith('https://')) icons.push(icon);
  }
  const isNewRemote = remote && !objectsIn(earlier.remotes).some(({ url }) => url === remote.url);
  return {
    $schema: SCHEMA_URL,
    name: nameOf(sources, repository),
    title: earlier.title ?? textIn(serverInfo?.title),
    description: sources.description ?? earlier.description ?? descriptionOf(sources),
    version,
    websiteUrl: earlier.websiteUrl ?? textIn(packageJson.homepage) ?? textIn(serverInfo?.websiteUrl),
    repository: earlier.repository ?? repository,
    icons: earlier.icons ?? (icons.length > 0 ? icons : undefined),
    packages: packagesOf(sources, version),
    remotes: isNewRemote ? extended(earlier.remotes, [remote]) : undefined,
  };
}

/** The text of the earlier manifest, changed only where `value` differs from it. What `value` leaves out stays. */
export function patchJson(text: string, earlier: unknown, value: unknown, path: (string | number)[] = []): string {
  if (value === undefined || value === earlier) return text;
  const isSameList = Array.isArray(value) && Array.isArray(earlier) && value.length >= earlier.length;
  if (!isSameList && !(isObject(value) && isObject(earlier))) return setJson(text, path, value);
  return Object.entries(value).reduce(
    (patched, [key, member]) =>
      patchJson(patched, (earlier as JsonObject)[key], member, [...path, isSameList ? Number(key) : key]),
    text,
  );
}

/** What a registry would refuse in a manifest. */
export async function problemsWith(manifest: unknown): Promise<string[]> {
  const { problem } = await validateServer(manifest);
  if (problem) return [problem];
  const { version, packages = [], remotes = [] } = manifest as ServerJson;
  const ranges = [version, ...packages.flatMap((item) => item.version ?? [])].filter((each) => !isExactVersion(each));
  return [
    ...[...new Set(ranges)].map((range) => `version: ${quote(range)} is not one version. Give one such as "1.0.0".`),
    ...packages
      .filter(({ registryType }) => !/^[a-z\d-]+$/.test(registryType))
      .map(({ registryType }) => `registryType: ${quote(registryType)} is no type. Give one such as "npm" or "oci".`),
    ...remotes.filter(({ url }) => isLocal(url)).map(({ url }) => `remotes: ${quote(url)} is not a public address.`),
  ];
}

/** Where a valid manifest and package.json disagree. The registry compares them. */
export function mismatches({ name, packages = [] }: ServerJson, packageJson: JsonObject): string[] {
  const own = packages.find((item) => isOwn(item, packageJson));
  if (!own) return packageJson.private === true ? [] : otherPackages(packages, packageJson);
  const expected = Object.entries({ mcpName: name, version: own.version });
  return expected
    .filter(([key, value]) => packageJson[key] !== value)
    .map(([key, value]) => `"${key}" in package.json must be ${quote(value)}, as it is here.`);
}

export function isLocal(url: string): boolean {
  return /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/i.test(url);
}

export function isOwn(item: PackageName, packageJson: JsonObject): boolean {
  return item.registryType === 'npm' && item.identifier === textIn(packageJson.name);
}

function nameOf({ name, packageJson, earlier }: ManifestSources, repository: ServerJson['repository']): string {
  const owner = repository?.source === 'github' ? repository.url.split('/')[3] : undefined;
  const bare = textIn(packageJson.name)?.replace(/^@.*\//, '');
  const derived = owner && bare && `io.github.${owner}/${bare}`;
  const chosen = name ?? textIn(packageJson.mcpName) ?? textIn(earlier.name) ?? derived;
  if (chosen) return chosen;
  throw new TielineError(
    'MISSING_NAME',
    `The server needs a name in the registry. Give --name io.github.YOU/${bare ?? 'NAME'}, or put "mcpName" or a GitHub "repository" in package.json.`,
  );
}

function descriptionOf({ packageJson, serverInfo, onWarning }: ManifestSources): string {
  const texts = [packageJson.description, serverInfo?.description].flatMap((each) => textIn(each) ?? []);
  const [first] = texts;
  if (first === undefined)
    throw new TielineError('MISSING_DESCRIPTION', 'Give --description, or put a "description" in package.json.');
  const fitting = texts.find((text) => [...text].length <= MAX_DESCRIPTION);
  if (fitting) return fitting;
  onWarning(`The description was cut to ${MAX_DESCRIPTION} characters. Give a shorter one with --description.`);
  const start = [...first].slice(0, MAX_DESCRIPTION - 1).join('');
  return `${start.replace(/\s+\S*$/, '')}…`;
}

function repositoryOf(repository: unknown): ServerJson['repository'] {
  const { url, directory } = isObject(repository) ? repository : { url: repository, directory: undefined };
  const [, shorthand, source = shorthand ?? 'github', owner, name] = FORGE.exec(textIn(url) ?? '') ?? [];
  return owner ? { url: `https://${source}.com/${owner}/${name}`, source, subfolder: textIn(directory) } : undefined;
}

function packagesOf(sources: ManifestSources, version: string | undefined): unknown {
  const { packageJson, earlier, variables, isPackage } = sources;
  const packages = objectsIn(earlier.packages);
  const own = packages.find((item) => isOwn(item, packageJson));
  const [renamed] = own || (packageJson.private === true && !isPackage) ? [] : otherPackages(packages, packageJson);
  if (renamed) throw new TielineError('INVALID_CONFIG', renamed);
  if (!own && !isPackage) return undefined;

  const declared = objectsIn(own?.environmentVariables);
  const added = variables.filter(({ name }) => !declared.some((variable) => variable.name === name));
  const updated = {
    registryType: 'npm',
    identifier: textIn(packageJson.name),
    version,
    transport: own?.transport ?? { type: 'stdio' },
    ...(added.length > 0 && { environmentVariables: extended(own?.environmentVariables, added) }),
  };
  if (!own) return extended(earlier.packages, [updated]);
  return (earlier.packages as unknown[]).map((item) => (item === own ? updated : item));
}

/** An npm package of another name may be this one before it was renamed, or really another. Only its author knows. */
function otherPackages(packages: readonly PackageName[], { name }: JsonObject): string[] {
  return packages
    .filter(({ registryType }) => registryType === 'npm' && textIn(name))
    .map(
      ({ identifier }) =>
        `The manifest lists the npm package ${quote(identifier)}, and package.json is that of ${quote(name)}. If it was renamed, change "identifier" in the manifest. If not, give its own package.json with --package.`,
    );
}

/** What should be a list and is not stays as it is, to be pointed out when the manifest is checked. */
function extended(list: unknown, added: readonly unknown[]): unknown {
  return Array.isArray(list) ? [...list, ...added] : (list ?? added);
}
