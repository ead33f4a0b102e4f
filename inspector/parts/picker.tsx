import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { go } from '../place.ts';
import { search } from '../search.ts';
import { Visible } from './text.tsx';

/** The style sheet gives rows this height, so that only those in sight need to exist. */
const ROW_PX = 56;
const STEPS: Readonly<Record<string, number>> = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

export interface Choice {
  readonly id: string;
  readonly name: string;
  readonly detail: string;
  /** Further text that a search looks through. */
  readonly keywords?: string;
  readonly badge?: ComponentChildren;
}

interface PickerProps {
  /** What the choices are, in the plural. */
  noun: string;
  choices: readonly Choice[];
  selected: string | undefined;
  footer?: ComponentChildren;
}

/** A searchable list of any length. The focus stays in the search box, and the arrow keys move through the list. */
export function Picker({ noun, choices, selected, footer }: PickerProps): VNode {
  const [query, setQuery] = useState('');
  const [scrollTop, setScrollTop] = useState(0);
  const list = useRef<HTMLDivElement>(null);
  const found = useMemo(() => search(choices, query), [choices, query]);
  const at = found.findIndex(({ id }) => id === selected);
  const first = Math.max(0, Math.floor(scrollTop / ROW_PX) - 10);
  const inSight = found.slice(first, first + Math.ceil(screen.height / ROW_PX) + 30);

  useLayoutEffect(() => {
    const box = list.current as HTMLDivElement;
    const top = Math.max(at, 0) * ROW_PX;
    box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + ROW_PX - box.clientHeight));
    setScrollTop(box.scrollTop);
  }, [at, query]);

  const pressed = (event: KeyboardEvent): void => {
    const step = event.key === 'Enter' ? 0 : STEPS[event.key];
    const next = step === undefined ? undefined : found[Math.max(0, Math.min(at + step, found.length - 1))];
    if (!next) return;
    event.preventDefault();
    go({ item: next.id }, true);
    if (step === 0)
      setTimeout(() =>
        document.querySelector<HTMLElement>('.detail :is(.field :is(input, textarea, select), .primary)')?.focus(),
      );
  };

  return (
    <section class="picker">
      <input
        type="search"
        aria-controls="choices"
        aria-activedescendant={at < 0 ? undefined : `choice-${at}`}
        aria-label={`Search ${noun}`}
        placeholder={`Search ${noun}  ( / )`}
        autocomplete="off"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
        onKeyDown={pressed}
      />
      <div class="choices" ref={list} tabIndex={-1} onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}>
        <div id="choices" role="listbox" aria-label={noun} style={{ height: `${found.length * ROW_PX}px` }}>
          {inSight.map(({ id, name, detail, badge }, index) => (
            <div
              key={id}
              id={`choice-${first + index}`}
              role="option"
              tabIndex={-1}
              aria-selected={id === selected}
              aria-posinset={first + index + 1}
              aria-setsize={found.length}
              style={{ top: `${(first + index) * ROW_PX}px` }}
              onClick={() => go({ item: id })}
              onKeyDown={pressed}
            >
              <span class="row">
                <code class={name.includes('/') ? 'grow clip from-start' : 'grow clip'} title={name}>
                  <span dir="ltr">
                    <Visible text={name} />
                  </span>
                </code>
                {badge}
              </span>
              <span class="quiet clip">{detail.slice(0, 200)}</span>
            </div>
          ))}
        </div>
        {found.length === 0 && <p class="empty">{query ? `No ${noun} match.` : `No ${noun}.`}</p>}
      </div>
      {footer}
    </section>
  );
}
