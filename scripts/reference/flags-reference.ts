import { execFileSync } from 'node:child_process';

/** The help of the built command, and then that of each of its subcommands, as Markdown. */
export function flagsReference(words: readonly string[] = []): string {
  const help = execFileSync(process.execPath, ['dist/cli.js', ...words, '--help'], { encoding: 'utf8', env: {} });
  const listed = /^Commands:\n((?: .*\n)+)/m.exec(help)?.[1] ?? '';
  const names = [...listed.matchAll(/(?<=^ {2})[a-z-]+/gm)].map(([name]) => name).filter((name) => name !== 'help');
  return [
    `## ${['tieline', ...words].join(' ')}`,
    `\`\`\`text\n${help.trim()}\n\`\`\``,
    ...names.map((name) => flagsReference([...words, name])),
  ].join('\n\n');
}
