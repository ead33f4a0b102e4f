import type { ContentBlock } from '../protocol/content.ts';
import type { CallToolResult } from '../protocol/features.ts';
import { canonicalJson, isObject } from '../protocol/json.ts';

/** The kinds that every provider reads, and the most that the strictest takes. */
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp'];
const MAX_IMAGE_CHARS = 5 * 1024 * 1024;
const MAX_IMAGES = 20;

export interface ModelImage {
  /** Base64. */
  readonly data: string;
  readonly mimeType: string;
}

/** A result as a model can take it. */
export interface ModelContent {
  readonly text: string;
  readonly images: readonly ModelImage[];
}

/** Images stay images, and other media is named. Structured content is added unless a text already mirrors it. */
export function modelContent({ content, structuredContent }: CallToolResult): ModelContent {
  const images: ModelImage[] = [];
  const media = (data: unknown, type: unknown = 'unknown type'): string => {
    const mimeType = String(type).toLowerCase().replace('/jpg', '/jpeg');
    const { length } = String(data);
    const fits = length <= MAX_IMAGE_CHARS && images.length < MAX_IMAGES;
    // The AI SDK would download "data" that is a URL.
    if (IMAGE_TYPES.includes(mimeType) && fits && typeof data === 'string' && /^[A-Za-z0-9+/]+={0,2}$/.test(data)) {
      return `[Image ${images.push({ data, mimeType })}]`;
    }
    return `[Not shown: ${Math.floor(length * 0.75)} bytes of ${mimeType}]`;
  };
  const textOf = (block: ContentBlock): string => {
    switch (block.type) {
      case 'text':
        return block.text;
      case 'image':
      case 'audio':
        return media(block.data, block.mimeType);
      case 'resource_link':
        return `[Resource ${block.uri}: ${block.description ?? block.name}]`;
      case 'resource':
        return `[Resource ${block.resource?.uri}]\n${block.resource?.text ?? media(block.resource?.blob, block.resource?.mimeType)}`;
      default:
        return '[Not shown: content of an unknown kind]';
    }
  };

  const blocks = Array.isArray(content) ? content.filter((block) => isObject(block)) : [];
  const texts = blocks.filter((block) => !isForUserAlone(block)).map(textOf);
  // A mirror that is kept from the model keeps what it mirrors from it too.
  const withheld = blocks.flatMap((block) => (block.type === 'text' && isForUserAlone(block) ? block.text : []));
  if (structuredContent !== undefined && !isMirrored(structuredContent, [...texts, ...withheld])) {
    texts.push(JSON.stringify(structuredContent));
  }
  const text = texts.join('\n');
  return { text: text.trim() === '' ? '(The result is empty.)' : text, images };
}

function isForUserAlone({ annotations }: ContentBlock): boolean {
  const audience = [annotations?.audience].flat();
  return audience.includes('user') && !audience.includes('assistant');
}

/** Servers also mirror the only member of an object, when a revision made them wrap a plain value. */
function isMirrored(structured: unknown, texts: readonly string[]): boolean {
  if (texts.includes(JSON.stringify(structured))) return true;
  const members = isObject(structured) ? Object.values(structured) : [];
  const values = members.length === 1 ? [structured, ...members] : [structured];
  const forms = new Set(values.map(canonicalJson));
  return texts.some((text) => values.includes(text) || forms.has(canonicalOf(text)));
}

function canonicalOf(text: string): string {
  try {
    return canonicalJson(JSON.parse(text));
  } catch {
    return '';
  }
}
