import { execFileSync } from 'node:child_process';
import type ts from 'typescript';
import { anchorOf } from './anchor.ts';
import { type Item, PublicApi } from './public-api.ts';

export interface EntryPoint {
  readonly name: string;
  /** Its declaration file. */
  readonly file: string;
  /** The entry point of which this is another build. Only the differences are shown. */
  readonly variantOf?: string;
}

interface Section {
  readonly title: string;
  /** What stands before its index. */
  readonly introduction?: string;
  /** By name. An item that an earlier section has too is only linked to. */
  readonly symbols: readonly (readonly [string, ts.Symbol])[];
}

/** An item where it is shown. */
interface Article extends Item {
  readonly section: Section;
  readonly heading: string;
}

/** The API as Markdown: for each entry point an index, and for each item its comment and its declaration. */
export function apiReference(entryPoints: readonly EntryPoint[]): string {
  const api = new PublicApi(entryPoints.map(({ file }) => file));
  const exported = entryPoints.map((entryPoint) => sectionOf(api, entryPoint, entryPoints));
  const sections = [...exported, supportingSection(api, exported)];
  const articles = articlesOf(api, sections);
  const link = (symbol: ts.Symbol): string => {
    const { name, heading } = articles.get(symbol) as Article;
    return `[\`${name}\`](#${anchorOf(heading)})`;
  };
  return [
    sections.map(({ title }) => `- [${title}](#${anchorOf(title)})`).join('\n'),
    ...sections.flatMap((section) => [
      `## ${section.title}`,
      section.introduction,
      ...(exported.includes(section) ? indexOf(section, articles, link) : []),
      ...[...articles.values()].filter((each) => each.section === section).flatMap((each) => render(each, link)),
    ]),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function sectionOf(api: PublicApi, { name, file, variantOf }: EntryPoint, all: readonly EntryPoint[]): Section {
  const own = api.exportsOf(file);
  const usual = all.find((each) => each.name === variantOf);
  if (!usual) return { title: name, symbols: sorted([...own]) };
  const others = api.exportsOf(usual.file);
  const lacking = sorted([...others]).flatMap(([each]) => (own.has(each) ? [] : `\`${each}\``));
  return {
    title: name,
    introduction: `This build lacks ${lacking.join(', ')}. It has all else of \`${usual.name}\`, with these differences.`,
    symbols: sorted([...own].filter(([each, symbol]) => others.get(each) !== symbol)),
  };
}

function supportingSection(api: PublicApi, sections: readonly Section[]): Section {
  const reached = new Set(sections.flatMap(({ symbols }) => symbols.map(([, symbol]) => symbol)));
  const exportedCount = reached.size;
  for (const symbol of reached) for (const mentioned of api.describe(symbol).mentions) reached.add(mentioned);
  return {
    title: 'Supporting types',
    introduction: 'These cannot be imported. Their shapes are part of the API, and their names are not.',
    symbols: sorted([...reached].slice(exportedCount).map((symbol) => [symbol.name, symbol])),
  };
}

/** Each item once, in the first section that has it, under a heading of its own. */
function articlesOf(api: PublicApi, sections: readonly Section[]): Map<ts.Symbol, Article> {
  const articles = new Map<ts.Symbol, Article>();
  const headings = new Set<string>();
  for (const section of sections) {
    for (const [name, symbol] of section.symbols) {
      if (articles.has(symbol)) continue;
      const item = api.describe(symbol);
      const plain = `${item.kind} ${name}`;
      const heading = [plain, `${plain} (${section.title})`].find((each) => !headings.has(anchorOf(each)));
      if (!heading) throw new Error(`Several public items are called ${plain}. Rename one.`);
      headings.add(anchorOf(heading));
      articles.set(symbol, { ...item, name, section, heading });
    }
  }
  const codes = formatted([...articles.values()].map(({ code }) => code));
  return new Map([...articles].map(([symbol, article], at) => [symbol, { ...article, code: codes[at] as string }]));
}

/** Values as a table, and types as a list. Each has a line of its own, so that a change to one is one line of a diff. */
function indexOf(
  { symbols }: Section,
  articles: Map<ts.Symbol, Article>,
  link: (symbol: ts.Symbol) => string,
): string[] {
  const rows: string[] = [];
  const types: string[] = [];
  for (const [, symbol] of symbols) {
    const { kind, description } = articles.get(symbol) as Article;
    const [firstSentence] = description.replaceAll('\n', ' ').split(/(?<=\.) /);
    if (kind === 'type' || kind === 'interface') types.push(link(symbol));
    else rows.push(`| ${link(symbol)} | ${firstSentence?.replaceAll('|', '\\|')} |`);
  }
  return [
    rows.length > 0 ? ['| Export | Summary |', '| --- | --- |', ...rows].join('\n') : '',
    types.length > 0 ? `Types:\n${types.join(',\n')}.` : '',
  ];
}

function render(
  { heading, description, code, tags, mentions }: Article,
  link: (symbol: ts.Symbol) => string,
): string[] {
  return [
    `### ${heading}`,
    description,
    fenced(code),
    ...tags.map(({ name, text }) => (name === 'example' ? `Example:\n\n${fenced(text)}` : `**${name}:** ${text}`)),
    mentions.length > 0 ? `See ${mentions.map(link).join(', ')}.` : '',
  ];
}

/** In the style of the source, with one run of the formatter. Only inside a module do they parse without `declare`. */
function formatted(codes: readonly string[]): string[] {
  const separator = '\n// ---\n';
  const biome = ['node_modules/@biomejs/biome/bin/biome', 'format', '--expand=never', '--stdin-file-path=api.d.ts'];
  const input = codes.map((code) => `declare module 'api' {\n${code}\n}`).join(separator);
  const output = execFileSync(process.execPath, biome, { input, encoding: 'utf8' });
  return output
    .split(separator)
    .map((module) => module.trim().split('\n').slice(1, -1).join('\n').replace(/^ {2}/gm, ''));
}

function fenced(code: string): string {
  return `\`\`\`typescript\n${code}\n\`\`\``;
}

function sorted(symbols: Section['symbols']): Section['symbols'] {
  return symbols.toSorted(([a], [b]) => a.localeCompare(b, 'en'));
}
