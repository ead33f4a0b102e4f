import { invalidParams } from '../protocol/errors.ts';
import type { ServerCapabilities, SubscriptionFilter } from '../protocol/features.ts';
import { isObject, isStringArray } from '../protocol/json.ts';
import type { Notification, Result } from '../protocol/json-rpc.ts';
import { Meta } from '../protocol/meta.ts';
import { aborted } from '../protocol/timers.ts';
import { Broadcast } from '../store/broadcast.ts';
import type { Store } from '../store/store.ts';
import { authorize } from './catalog.ts';
import type { ServerCall } from './server-call.ts';
import type { SourceTasks } from './source.ts';
import { onTokenExpiry } from './token-expiry.ts';

const LISTS = ['tools', 'prompts', 'resources'] as const;

/** A list, or a resource by its URI, or every resource of a template by the template's text. */
export type Topic = (typeof LISTS)[number] | `resource:${string}`;

export interface Watchable {
  readonly capabilities: ServerCapabilities;
  readonly tasks: Pick<SourceTasks, 'watch'>;
}

/** Change notices, from whichever replica saw the change to every `subscriptions/listen`. */
export class Subscriptions {
  readonly #listeners = new Map<Topic, Set<() => void>>();
  readonly #broadcast: Broadcast<Topic>;
  readonly #maxItems: number;
  readonly #pending = new Set<Topic>();

  constructor(store: Store, maxItems: number) {
    this.#broadcast = new Broadcast(store, 'changes', (topic) => this.deliver(topic));
    this.#maxItems = maxItems;
  }

  /** Tells the subscribers of every replica. Changes made in one go are announced once. */
  announce(topic: Topic): void {
    if (this.#pending.has(topic)) return;
    this.#pending.add(topic);
    queueMicrotask(() => {
      this.#pending.delete(topic);
      void this.#broadcast.send(topic);
    });
  }

  /** Tells the subscribers of this replica. */
  deliver(topic: Topic): void {
    for (const listener of this.#listeners.get(topic) ?? []) listener();
  }

  stop(): Promise<void> {
    return this.#broadcast.stop();
  }

  /** Answers `subscriptions/listen`. It ends when the call is cancelled or its token expires, or at once if there is nothing to watch. */
  async listen(request: ServerCall, server: Watchable): Promise<Result> {
    const wanted = this.#readFilter(request.params.notifications);
    const _meta = { [Meta.subscriptionId]: request.id };
    const ending = new AbortController();
    const call = { ...request, cancellation: ending };
    const end = (): void => ending.abort();
    void aborted(request.cancellation.signal).then(end);
    const forgetExpiry = onTokenExpiry(request.caller, end);

    // The acknowledgement must come first, so what happens while the subscription is being set up waits for it.
    let early: Notification[] | undefined = [];
    const send = ({ method, params }: Notification): void => {
      if (early) early.push({ method, params });
      else request.notify({ method, params: { ...params, _meta } });
    };
    try {
      await this.#broadcast.listen();
      const notifications = await this.#subscribe(wanted, call, server, send);
      const held = early;
      early = undefined;
      [{ method: 'notifications/subscriptions/acknowledged', params: { notifications } }, ...held].forEach(send);
      if (Object.keys(notifications).length > 0) await aborted(ending.signal);
      return { _meta };
    } finally {
      forgetExpiry();
      end();
    }
  }

  /** Resolves to the part of the filter that is honoured. */
  async #subscribe(
    wanted: SubscriptionFilter,
    call: ServerCall,
    server: Watchable,
    send: (notice: Notification) => void,
  ): Promise<SubscriptionFilter> {
    const honoured: SubscriptionFilter = {};
    const { capabilities } = server;
    for (const list of LISTS) {
      if (wanted[`${list}ListChanged`] !== true || !capabilities[list]?.listChanged) continue;
      this.#on(list, call, () => send({ method: `notifications/${list}/list_changed` }));
      honoured[`${list}ListChanged`] = true;
    }
    const uris = await filter(capabilities.resources?.subscribe ? wanted.resourceSubscriptions : [], (uri) =>
      this.#watchResource(uri, call, () => send({ method: 'notifications/resources/updated', params: { uri } })),
    );
    const taskIds = await filter(wanted.taskIds, (id) =>
      server.tasks.watch(id, call, (task) => send({ method: 'notifications/tasks', params: { ...task } })),
    );
    return {
      ...honoured,
      ...(uris.length > 0 && { resourceSubscriptions: uris }),
      ...(taskIds.length > 0 && { taskIds }),
    };
  }

  async #watchResource(uri: string, call: ServerCall, changed: () => void): Promise<boolean> {
    const target = await call.server.resolve('resource', uri, call);
    if (!target) return false;
    authorize(target, 'resource', uri, call);
    for (const name of new Set([uri, target.name])) this.#on(`resource:${name}`, call, changed);
    await target.watch?.(uri, changed, call);
    return true;
  }

  #on(topic: Topic, call: ServerCall, listener: () => void): void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    void aborted(call.cancellation.signal).then(() => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    });
  }

  #readFilter(value: unknown): SubscriptionFilter {
    if (!isObject(value))
      throw invalidParams('params.notifications must be an object, such as { "toolsListChanged": true }.');
    const { resourceSubscriptions = [], taskIds = [] } = value;
    if (!isStringArray(resourceSubscriptions) || !isStringArray(taskIds))
      throw invalidParams('resourceSubscriptions and taskIds must be lists of strings.');
    if (resourceSubscriptions.length + taskIds.length > this.#maxItems) throw tooManyItems(this.#maxItems);
    return value;
  }
}

export function tooManyItems(limit: number): Error {
  return invalidParams(`One subscriber may watch ${limit} items. Watch fewer, or raise \`limits.subscribedItems\`.`);
}

async function filter(
  items: readonly string[] | undefined,
  test: (item: string) => Promise<boolean>,
): Promise<string[]> {
  const distinct = [...new Set(items)];
  const passed = await Promise.all(distinct.map(test));
  return distinct.filter((_item, index) => passed[index]);
}
