// Edits valid JSON, with comments and trailing commas, one member at a time. The `modify` of jsonc-parser will not
// do: it reformats the lines around a change, and moves or drops the comments there.
import { findNodeAtLocation, type JSONPath, type Node, parseTree } from 'jsonc-parser';
import { endOfMatch, lineEndingOf, splice, startOfRun } from './text-ranges.ts';

const SPACE_AND_COMMENTS = /(?:\s|\/\/[^\r\n]*|\/\*.*?\*\/)*/sy;

/**
 * Sets the value at `path`, in the layout of the text around it. Objects that are missing on the way are made, and an
 * index past the end of a list adds to it.
 */
export function setJson(text: string, path: JSONPath, value: unknown, root = rootOf(text)): string {
  const eol = lineEndingOf(text);
  if (!root) return setJson(`${text}${/[^\r\n]$/.test(text) ? eol : ''}{}${eol}`, path, value);

  const unit = indentOfMembers(text, root) || '  ';
  const format = (indent: string | undefined): string =>
    indent === undefined ? JSON.stringify(value) : JSON.stringify(value, null, unit).replaceAll('\n', eol + indent);

  const existing = findNodeAtLocation(root, [...path]);
  if (existing) return splice(text, existing.offset, endOf(existing), format(indentAt(text, existing)));
  const parent = findNodeAtLocation(root, path.slice(0, -1));
  const key = path.at(-1);
  const isList = typeof key === 'number';
  if (parent?.type !== (isList ? 'array' : 'object'))
    return setJson(text, path.slice(0, -1), isList ? [value] : { [String(key)]: value }, root);

  const member = (indent: string | undefined): string => {
    const label = isList ? '' : `${JSON.stringify(key)}:${indent === undefined ? '' : ' '}`;
    return (indent === undefined ? '' : eol + indent) + label + format(indent);
  };
  const close = endOf(parent) - 1;
  const end = startOfRun(text, close, /\s/);
  const last = parent.children?.at(-1);
  if (!last) {
    const outer = indentAt(text, parent);
    const beforeClose = /[\r\n]/.test(text.slice(end, close)) ? '' : eol + outer;
    return splice(text, end, end, member(outer + unit) + beforeClose);
  }

  // A line comment runs to the end of its line, so nothing can be put on the line after one.
  const followsComment = text.slice(endOf(last), end).includes('//');
  const indent = indentOfMembers(text, parent) ?? (followsComment ? indentAt(text, parent) + unit : undefined);
  if (commaAfter(text, last) !== undefined) return splice(text, end, end, `${member(indent)},`);
  return splice(splice(text, end, end, member(indent)), endOf(last), endOf(last), ',');
}

/** Removes the member at `path`, each time that it is given, with its comma. Comments outside it stay. */
export function removeJson(text: string, path: JSONPath): string {
  const root = rootOf(text);
  const member = root && findNodeAtLocation(root, [...path])?.parent;
  if (!member?.parent?.children) return text;
  const { parent } = member;
  const siblings = member.parent.children;
  const previous = siblings[siblings.indexOf(member) - 1];
  const comma = commaAfter(text, member);
  let rest = comma === undefined ? text : splice(text, comma, comma + 1);

  const before = startOfRun(rest, member.offset, /\s/);
  const after = endOfMatch(rest, endOf(member), /[ \t]*/y);
  const mayFollowComment = rest.slice(previous ? endOf(previous) : parent.offset, before).includes('//');
  const endsLine = /[\r\n]/.test(rest.charAt(after)) || (rest[after] === '}' && !mayFollowComment);
  rest = endsLine ? splice(rest, before, endOf(member)) : splice(rest, member.offset, after);

  const leftOver = comma === undefined && previous ? commaAfter(rest, previous) : undefined;
  if (leftOver !== undefined) rest = splice(rest, leftOver, leftOver + 1);
  const blankEnd = endOfMatch(rest, parent.offset + 1, /\s*(?=\})/y);
  rest = splice(rest, parent.offset + 1, blankEnd);
  const isRepeated = siblings.some((each) => each !== member && each.children?.[0]?.value === path.at(-1));
  return isRepeated ? removeJson(rest, path) : rest;
}

function rootOf(text: string): Node | undefined {
  return parseTree(text, [], { allowTrailingComma: true, allowEmptyContent: true });
}

function endOf(node: Node): number {
  return node.offset + node.length;
}

function commaAfter(text: string, member: Node): number | undefined {
  const next = endOfMatch(text, endOf(member), SPACE_AND_COMMENTS);
  return text[next] === ',' ? next : undefined;
}

/** The indentation of the line on which a node starts. */
function indentAt(text: string, node: Node): string {
  const start = startOfRun(text, node.offset, /[^\r\n]/);
  return text.slice(start, endOfMatch(text, start, /[ \t]*/y));
}

/** Undefined for an object or a list whose members all start on the line on which it opens. */
function indentOfMembers(text: string, object: Node): string | undefined {
  const last = object.children?.at(-1);
  return last && /[\r\n]/.test(text.slice(object.offset, last.offset)) ? indentAt(text, last) : undefined;
}
