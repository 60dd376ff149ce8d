import type { Json, View } from '../../core/index.js'

type Awaitable<T> = T | Promise<T>

export interface BlockContext {
  /** The turn's view of the memory. */
  readonly view: View
  readonly threadId: string
  readonly signal: AbortSignal
}

interface Described {
  /** Tells the model what the block is for. */
  readonly description?: string | undefined
}

interface Budgeted extends Described {
  /** An edit that would grow the block past this is refused. Default 2,000. */
  readonly maxTokens?: number | undefined
}

interface Hidden {
  /** Keeps what it gives from the user's devices. Any other block's text syncs to them, with the thread. */
  readonly private?: boolean | undefined
}

export interface ReadOnlyProvider extends Described, Hidden {
  get(context: BlockContext): Awaitable<string | undefined>
}

export interface WritableProvider extends ReadOnlyProvider, Budgeted {
  /** Receives the whole new text. */
  set(text: string, context: BlockContext & { readonly callId: string }): unknown
}

export interface SearchableProvider extends Described {
  /** Returns passages, the best first. */
  search(query: string, context: BlockContext): Awaitable<readonly string[]>
}

export interface LoadableItem extends Described {
  readonly name: string
  /** The synced keys that the item is made from, so that erasing one erases it from threads too. */
  readonly keys?: readonly string[] | undefined
}

export interface LoadableProvider extends Described, Hidden {
  list(context: BlockContext): Awaitable<readonly LoadableItem[]>
  /** Called at every turn while the item is loaded. */
  load(name: string, context: BlockContext): Awaitable<string | undefined>
}

type Provider = ReadOnlyProvider | WritableProvider | SearchableProvider | LoadableProvider

export type Kind = 'read-only' | 'writable' | 'searchable' | 'loadable'

interface LoadableOptions extends Described {
  /** The line that lists an item. Default: the start of its text. */
  readonly describe?: ((value: Json, name: string) => string) | undefined
}

export interface SyncedBlock extends Budgeted, LoadableOptions {
  readonly kind: Kind
  /** A key; for a searchable or loadable block, the start of its keys. */
  readonly synced: string
}

/** Synced keys, from `block`, or the app's own provider, whose methods decide its kind. */
export type Block = SyncedBlock | Provider

/** Blocks that are backed by the synced memory. Their keys leave the list of facts. */
export const block = {
  /** Always shown. No tool can change it. */
  readOnly: (key: string, options?: Described): Block => ({ ...options, kind: 'read-only', synced: key }),
  /** A `text()` that is always shown, and that the model can edit. */
  writable: (key: string, options?: Budgeted): Block => ({ ...options, kind: 'writable', synced: key }),
  /** The keys that start with `prefix`. The model sees only the description, and can search them. */
  searchable: (prefix: string, options?: Described): Block => ({ ...options, kind: 'searchable', synced: prefix }),
  /** An item for each key that starts with `prefix`. The model sees the list, and can load and unload them. */
  loadable: (prefix: string, options?: LoadableOptions): Block => ({ ...options, kind: 'loadable', synced: prefix }),
}

export type Methods = Partial<WritableProvider & SearchableProvider & LoadableProvider>
