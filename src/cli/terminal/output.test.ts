import fc from 'fast-check';
import { expect, test } from 'vitest';
import { safe, safeJson, safeLine } from './output.ts';

const text = fc.string({ unit: fc.constantFrom(...'a \t\r\n\x00\x07\x08\x1b\x7f\x9b\u202e\u{e0041}🙂[]') });
const DRIVES_A_TERMINAL = /\r(?!\n)|(?![\t\r\n])\p{Cc}|[\u202e\u{e0041}]/u;

test('escape sequences, lone returns, reordering and hidden characters are spelt out', () => {
  expect(safe('\x1b]0;title\x07a\rb\x9b2J\u202e\u{e0041}')).toBe('\\x1b]0;title\\x07a\\x0db\\x9b2J\\u{202e}\\u{e0041}');
});

test('ordinary text stays as it is', () => {
  const ordinary = 'a\tb\r\nñ 日本語 שלום 👩‍👩‍👧 🏴󠁧󠁢󠁳󠁣󠁴󠁿\n';
  expect(safe(ordinary)).toBe(ordinary);
});

test('a line is one line, and is not cut inside a character', () => {
  expect(safeLine(' one\r\n\ttwo ')).toBe('one two');
  expect(safeLine('ab🙂cd', 4)).toBe('ab…');
});

test('no text comes out able to drive a terminal, and JSON keeps its value', () => {
  fc.assert(
    fc.property(text, (value) => {
      const json = safeJson({ [value]: value }, 2);
      expect(safe(value) + safeLine(value) + json).not.toMatch(DRIVES_A_TERMINAL);
      expect(JSON.parse(json)).toEqual({ [value]: value });
    }),
    { seed: 1 },
  );
});
