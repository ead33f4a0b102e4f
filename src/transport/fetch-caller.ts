import type { HttpCaller, IncomingResponse } from './http-caller.ts';

/** What every `fetch` option takes: the global `fetch`, or any function that does its work for a URL given as text. */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export function fetchCaller(fetch: Fetch): HttpCaller {
  return ({ url, method, headers, body }) => {
    const controller = new AbortController();
    const { signal } = controller;
    const send = async (): Promise<IncomingResponse> => {
      const response = await fetch(url.href, { method, headers, body, signal, redirect: 'manual' });
      const reader = response.body?.getReader();
      // A custom `fetch`, such as a server's handler, may take no notice of the signal.
      const cancel = (): void => void reader?.cancel().catch(() => {});
      if (signal.aborted) cancel();
      signal.addEventListener('abort', cancel);
      return {
        status: response.status,
        header: (name) => response.headers.get(name) ?? undefined,
        async read(onChunk) {
          for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) onChunk(next.value);
          signal.throwIfAborted();
        },
      };
    };
    return { response: send(), abort: () => controller.abort() };
  };
}
