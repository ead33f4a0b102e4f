import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import { usageError } from '../exit.ts';

/** A server chooses the media type, so only these get an extension: any other might be one that a click would run. */
const EXTENSIONS: ReadonlyMap<string, string> = new Map([
  ...'png gif webp avif bmp tiff heic wav ogg opus flac aac webm mp3 mp4 pdf zip json csv'
    .split(' ')
    .map((name) => [name, name] as const),
  ['jpeg', 'jpg'],
  ['jpg', 'jpg'],
  ['svg+xml', 'svg'],
  ['mpeg', 'mp3'],
  ['wave', 'wav'],
  ['gzip', 'gz'],
  ['plain', 'txt'],
]);

/** Saves bytes under the first free name of `STEM.png`, `STEM-2.png` and so on, and gives its path. */
export async function saveMedia(folder: string, stem: string, mimeType: unknown, bytes: Uint8Array): Promise<string> {
  const subtype = /\/(?:x-)?([\w+]+)/.exec(String(mimeType).toLowerCase())?.[1] ?? '';
  const name =
    stem
      .replace(/[^\p{L}\p{N}_]+/gu, '-')
      .replace(/^-|-$/g, '')
      .slice(0, 60) || 'file';
  for (let number = 1; ; number++) {
    const path = join(folder, `${name}${number > 1 ? `-${number}` : ''}.${EXTENSIONS.get(subtype) ?? 'bin'}`);
    try {
      if (number === 1) await mkdir(folder, { recursive: true });
      await writeFile(path, bytes, { flag: 'wx' });
      return path;
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (code !== 'EEXIST' || syscall !== 'open')
        throw usageError(`${path} cannot be written: ${messageOf(error)}. Name another folder with --save.`);
    }
  }
}

export function formatBytes(count: number): string {
  if (count < 1000) return `${count} bytes`;
  return count < 1e6 ? `${(count / 1e3).toFixed(1)} kB` : `${(count / 1e6).toFixed(1)} MB`;
}
