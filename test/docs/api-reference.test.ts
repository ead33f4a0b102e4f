import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { apiReference } from '../../scripts/reference/api-reference.ts';

const files = {
  'oven.d.ts': `
    /** Of the file, and not of what follows. */

    /** Heats up. It takes a while.\n * @example bake({ degrees: 200 }); */
    export declare function bake({ degrees }: BakeOptions): import('./cake.ts').Cake;
    export interface BakeOptions extends Timing { degrees: number; minutes: 5 }
    interface Timing { minutes: number;\n/** Default: false. */\nfan?: boolean }
    export declare class Oven { #private; open(): void }
    export declare function unused(): void;`,
  'cake.d.ts': 'export interface Cake { layers: Layer[] }\nexport type Layer = "jam";',
  'index.d.ts': "export { bake, type BakeOptions, Oven } from './oven.ts';",
  'web.d.ts': "export type { BakeOptions } from './oven.ts';\nexport declare function bake(): void;",
  'extra.d.ts': "export { Oven } from './oven.ts';",
};
let page: string;

beforeAll(() => {
  const folder = mkdtempSync(join(tmpdir(), 'tieline-test-'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  page = apiReference([
    { name: 'kitchen', file: join(folder, 'index.d.ts') },
    { name: 'web', file: join(folder, 'web.d.ts'), variantOf: 'kitchen' },
    { name: 'kitchen/extra', file: join(folder, 'extra.d.ts') },
  ]);
  return () => rmSync(folder, { recursive: true });
});

it('shows each export once, and then each type that the exports lead to', () => {
  expect(page.match(/^##.+/gm)).toEqual([
    '## kitchen',
    '### function bake',
    '### interface BakeOptions',
    '### class Oven',
    '## web',
    '### function bake (web)',
    '## kitchen/extra',
    '## Supporting types',
    '### interface Cake',
    '### type Layer',
  ]);
  expect(page.split('## kitchen/extra\n')[1]).toContain('[`Oven`](#class-oven)');
});

it('shows a function with its comment, its example and links to its types', () => {
  expect(page).toContain('| [`bake`](#function-bake) | Heats up. |');
  expect(page).toContain(
    [
      'Heats up. It takes a while.',
      '```typescript\nfunction bake(options: BakeOptions): Cake;\n```',
      'Example:',
      '```typescript\nbake({ degrees: 200 });\n```',
      'See [`BakeOptions`](#interface-bakeoptions), [`Cake`](#interface-cake).',
    ].join('\n\n'),
  );
});

it('writes out the members of a base that cannot be imported', () => {
  expect(page).toContain(
    'interface BakeOptions {\n  degrees: number;\n  minutes: 5;\n  /** Default: false. */\n  fan?: boolean;\n}',
  );
});

it('leaves out private members and stray comments', () => {
  expect(page).toContain('class Oven {\n  open(): void;\n}');
  expect(page).not.toContain('Of the file');
});

it('names what another build lacks', () => {
  expect(page).toContain('This build lacks `Oven`.');
});
