import leven from 'leven';
import { quote } from '../../protocol/json.ts';
import { usageError } from '../exit.ts';
import { safeLine } from '../terminal/output.ts';

const MOST_LISTED = 20;
const LONGEST_COMPARED = 200;

/** The known name that was most likely meant, if any is close. Case and separators count for nothing. */
export function closest(typed: string, known: readonly string[]): string | undefined {
  const fold = (name: string): string =>
    name
      .slice(0, LONGEST_COMPARED)
      .toLowerCase()
      .replace(/[\s_.-]/g, '');
  const wanted = fold(typed);
  const [best] = known.map((name) => ({ name, edits: leven(wanted, fold(name)) })).sort((a, b) => a.edits - b.edits);
  if (best && best.edits <= Math.max(2, wanted.length / 3) && best.edits < wanted.length) return best.name;
  const containing = known.filter((name) => wanted.length > 1 && fold(name).includes(wanted));
  return containing.length === 1 ? containing[0] : undefined;
}

/** A sentence that offers the closest name, or else the names that there are. */
export function suggestion(typed: string, known: readonly string[]): string {
  const meant = closest(typed, known);
  if (meant !== undefined) return `Did you mean ${quote(meant)}?`;
  if (known.length === 0) return 'It has none.';
  const more = known.length > MOST_LISTED ? `, and ${known.length - MOST_LISTED} more` : '';
  return `It has: ${safeLine(known.slice(0, MOST_LISTED).join(', '), 1000)}${more}.`;
}

/** The item of this name in a server's list. If there is none, it throws a usage error with a suggestion. */
export function findListed<Item extends { name: string }>(kind: string, name: string, items: readonly Item[]): Item {
  const found = items.find((item) => item.name === name);
  if (found) return found;
  const names = items.map((item) => item.name);
  throw usageError(`The server has no ${kind} ${quote(name)}. ${suggestion(name, names)}`);
}
