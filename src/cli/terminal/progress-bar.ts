import type { Progress } from '../../client/api.ts';
import { canRedraw, note, paintNote, safeLine, setStatus } from './output.ts';

const BAR_WIDTH = 24;
const REDRAW_MS = 50;
const LOG_MS = 1000;

/** Shows progress on stderr: as a bar in a terminal, and elsewhere as a line a second at most. */
export class ProgressBar {
  #line = '';
  #drawn = '';
  #pause: NodeJS.Timeout | undefined;

  update({ progress, total, message }: Progress): void {
    const count = (value: number): string => String(Math.round(value * 100) / 100);
    const parts =
      total && total > 0 ? [bar(progress / total), `${count(progress)}/${count(total)}`] : [count(progress)];
    this.show([...parts, safeLine(message ?? '', 200)].join('  ').trimEnd());
  }

  /** Shows a state that has no measure, such as that of a task. The text must be safe already. */
  show(text: string): void {
    this.#line = text;
    if (!this.#pause) this.#draw();
  }

  clear(): void {
    clearTimeout(this.#pause);
    this.#pause = undefined;
    this.#drawn = this.#line = '';
    setStatus('');
  }

  #draw(): void {
    this.#pause = undefined;
    if (this.#line === this.#drawn) return;
    this.#drawn = this.#line;
    if (canRedraw()) setStatus(this.#line);
    else note(this.#line);
    this.#pause = setTimeout(() => this.#draw(), canRedraw() ? REDRAW_MS : LOG_MS).unref();
  }
}

function bar(ratio: number): string {
  const share = Math.min(1, Math.max(0, ratio || 0));
  const percent = `${Math.floor(share * 100)}%`;
  if (!canRedraw()) return percent;
  const filled = Math.floor(share * BAR_WIDTH);
  return `${paintNote('cyan', '█'.repeat(filled))}${paintNote('dim', '░'.repeat(BAR_WIDTH - filled))} ${percent.padStart(4)}`;
}
