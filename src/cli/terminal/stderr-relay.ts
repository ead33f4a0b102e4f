import { stripVTControlCharacters } from 'node:util';
import type { Hider } from '../secrets.ts';
import { note, paintNote, safe, safeLine } from './output.ts';

const MOST_HELD = 64 * 1024;

/**
 * Shows a child's stderr, line by line, marked as the server's. What comes before `open()` is held back: if the
 * server fails to start, the error carries it instead.
 */
export class StderrRelay {
  readonly #hide: Hider;
  readonly #label: string;
  #held = '';
  #isOpen = false;

  constructor(hide: Hider, label = 'server') {
    this.#hide = hide;
    this.#label = safeLine(label, 60);
  }

  write(text: string): void {
    this.#held += text;
    if (!this.#isOpen) {
      this.#held = this.#held.slice(-MOST_HELD);
      return;
    }
    // Whole lines only, where possible, so that a secret is not missed for being cut in two.
    this.#show(this.#held.lastIndexOf('\n') + 1);
    if (this.#held.length > MOST_HELD) this.end();
  }

  open(): void {
    this.#isOpen = true;
    this.write('');
  }

  end(): void {
    this.#show(this.#held.length);
  }

  #show(length: number): void {
    const text = this.#held.slice(0, length);
    this.#held = this.#held.slice(length);
    const lines = safe(this.#hide(stripVTControlCharacters(text)))
      .split(/\r?\n/)
      .filter(Boolean);
    if (lines.length > 0) note(paintNote('dim', lines.map((line) => `[${this.#label}] ${line}`).join('\n')));
  }
}
