import type {
  Json,
  Memory,
  Receipt,
  Schema,
  Time,
  Transaction,
  Unsubscribe,
  View,
  WaitOptions,
  WriteOptions,
} from '../core/index.js'
import type { Live } from './live/types.js'
import type { Message, ThreadMessage, ToolDefinition, TurnMessage } from './messages/message.js'
import type { CountTokens } from './render/tokens.js'

/** Why a turn starts from a new snapshot, and so misses the cache. */
export type RebaseCause =
  'instructions' | 'tools' | 'compaction' | 'erasure' | 'pruning' | 'history' | 'budget' | 'cost' | 'missing_records'

/** A named part of the prompt. It is frozen in the snapshot, and written again beside a turn when it changes. */
export interface Section {
  /** Unique in the prompt. */
  readonly name: string
  /** Default: `section`. */
  readonly tag?: string | undefined
  readonly attributes?: Readonly<Record<string, string>> | undefined
  /** Raw text: it is escaped for you. */
  readonly text: string
  /** `often` puts it after the facts instead of before them. */
  readonly changes?: 'rarely' | 'often' | undefined
  /** From `subjectOf`: what it repeats, whose erasure must erase it. */
  readonly about?: readonly string[] | undefined
  /** Keeps it from the user's devices. Any other section syncs to them, with the thread. */
  readonly private?: boolean | undefined
}

export interface SectionContext {
  readonly view: View
  readonly threadId: string
  /** The path as it was said, with no summary and no memory. It lacks summarized messages that are not loaded. */
  readonly messages: readonly Message[]
  readonly signal: AbortSignal | undefined
}

export interface RecallContext extends SectionContext {
  /** The text of the user messages that are new in this turn. Empty in a tool step. */
  readonly query: string
  /** What the request already holds: `fact:<key>`, `note:<id>`, `message:<id>`, and the ids of items recalled before. */
  readonly shown: { has(id: string): boolean }
  readonly tokenBudget: number
  readonly countTokens: CountTokens
}

export interface RecallItem {
  /** With `fact:<key>`, the fact's own line is shown in place of `text`, and kept fresh from then on. */
  readonly id: string
  /** Raw text: it is escaped for you. */
  readonly text: string
  /** From `subjectOf`: what it repeats, whose erasure must erase it. */
  readonly about?: readonly string[] | undefined
}

/** Returns the best first. */
export type Recall = (context: RecallContext) => readonly RecallItem[] | Promise<readonly RecallItem[]>

export interface PrepareOptions extends WaitOptions {
  instructions?: string | undefined
  tools?: readonly ToolDefinition[] | undefined
  /** The whole conversation, for an app that keeps its own. Then only the journal is stored. */
  messages?: readonly Message[] | undefined
  /** Receipts, or their ids, whose writes the turn must show. It waits for them, 10 s by default. */
  after?: string | Pick<Receipt, 'id'> | readonly (string | Pick<Receipt, 'id'>)[] | undefined
  /** The most tokens for facts, their changes and raw notes together. Default: no limit. */
  tokenBudget?: number | undefined
  countTokens?: CountTokens | undefined
  /** The model's context size in tokens, for `turn.pressure`. */
  contextWindow?: number | undefined
  /** As for `compact`. It is called only if the request would exceed `contextWindow`, as when summaries were erased. */
  summarize?: CompactOptions['summarize'] | undefined
  /** Keys of this memory for which it returns false stay out of the prompt, and are hidden from an agent's tools. */
  filter?: ((key: string) => boolean) | undefined
  sections?:
    | readonly Section[]
    | ((context: SectionContext) => readonly Section[] | Promise<readonly Section[]>)
    | undefined
  recall?: Recall | undefined
  /** The most tokens that recall may add to one turn. Default 500. */
  recallBudget?: number | undefined
  /** Tells the model today's date, and when each of the user's stored messages was sent. */
  dates?: boolean | undefined
}

export interface SystemBlock {
  readonly kind: 'instructions' | 'shared' | 'memory' | 'thread'
  readonly text: string
  /** Place a cache breakpoint after it. */
  readonly breakpoint?: true | undefined
}

/** One request, in no provider's format. It has at most four breakpoints. */
export interface Turn<S extends Schema = Schema> {
  readonly space: string
  readonly threadId: string
  readonly tools: readonly ToolDefinition[]
  readonly system: readonly SystemBlock[]
  readonly messages: readonly TurnMessage[]
  /** The path as it was said, with no summary and no memory. It lacks summarized messages that are not loaded. */
  readonly conversation: readonly Message[]
  /** What the model is told. Give it as `basedOn` to the writes that come of this turn. */
  readonly view: View<S>
  /** Set on a turn that does not extend the one before it. */
  readonly rebase: RebaseCause | undefined
  /** The keys whose change is written beside this turn. */
  readonly changed: readonly string[]
  /** The keys of this memory that the request does not show, sorted. */
  readonly omitted: readonly string[]
  /** How many system blocks and messages repeat the thread's previous request. The rest is new. */
  readonly prefix: { readonly system: number; readonly messages: number }
  /** `cached` counts the prefix, with the tools; `memory` what factweave wrote anywhere in the request. */
  readonly tokens: { readonly total: number; readonly cached: number; readonly memory: number }
  /** With `contextWindow`: the share of it in use. `high`, from 0.75, is the time to save facts and compact. */
  readonly pressure: { readonly ratio: number; readonly high: boolean } | undefined
}

export interface AppendOptions<S extends Schema = Schema> extends WriteOptions {
  saidAt?: Time | undefined
  /** The turn that a reply answers. Default: this handle's last. If that has been erased, it fails with `erased`. */
  replyTo?: Pick<Turn<S>, 'view'> | undefined
  /** Writes the facts taken from the message, in the same commit, with its time and with it as their evidence. */
  facts?: ((tx: Transaction<S>, message: ThreadMessage) => void) | undefined
}

export interface AskOptions<S extends Schema = Schema> extends Omit<AppendOptions<S>, 'replyTo'> {
  /** The message's. Asking the same again under one id adds nothing. */
  id?: string | undefined
}

export interface Appended extends ThreadMessage {
  readonly receipt: Receipt
}

export interface Summary {
  readonly id: string
  readonly text: string
  /** The ids of the messages that it stands in for. Of many thousands, only the first and the last. */
  readonly messages: readonly string[]
}

export interface CompactOptions extends WaitOptions {
  /** Earlier summaries stand in for their messages here too. */
  summarize: (messages: readonly Message[], context: { signal: AbortSignal | undefined }) => string | Promise<string>
  /** How many of the latest messages, at least, stay as they are. Default 4. */
  keep?: number | undefined
  /** How many of the first messages, at least, stay as they are. Default 0. */
  keepFirst?: number | undefined
  /** More tokens than this go to `summarize` in parts. Default, for both: as in this handle's last `prepare`. */
  contextWindow?: number | undefined
  countTokens?: CountTokens | undefined
  /** As for `prepare`. */
  messages?: readonly Message[] | undefined
}

/** A field that is not set is left out. */
export interface ThreadDetails {
  readonly title?: string | undefined
  readonly archived?: boolean | undefined
  readonly pinned?: boolean | undefined
  readonly metadata?: Readonly<Record<string, Json>> | undefined
}

/** `null` clears a field, or one key of `metadata`. */
export interface ThreadChanges {
  title?: string | null | undefined
  archived?: boolean | null | undefined
  pinned?: boolean | null | undefined
  metadata?: Readonly<Record<string, Json | undefined>> | null | undefined
}

export interface SetInfoOptions {
  /** The ids of the messages that the title or the metadata repeat. Erasing any of them erases those too. */
  madeFrom?: readonly string[] | undefined
}

export interface LoadThreadsOptions extends WaitOptions {
  /** Default 50, and at most 1,000. */
  limit?: number | undefined
  /** The `next` of the page before. */
  after?: string | undefined
  /** Lists the archived threads instead of the others. */
  archived?: boolean | undefined
}

export interface ListedThread extends ThreadDetails {
  readonly id: string
  /** When its last message was said; with none, when its last turn was prepared or its info set. Epoch milliseconds. */
  readonly updatedAt: number
  readonly lastMessage?: ThreadMessage | undefined
}

export interface ThreadPage {
  readonly threads: readonly ListedThread[]
  /** Give it as `after` for the next page. Undefined on the last. */
  readonly next: string | undefined
  /** No server answered, so this is only what the device holds. */
  readonly mayBeIncomplete: boolean
}

/** What a prompt shows of a memory syncs to the user's devices with the thread, unless it is marked `private`. */
export type SharedMemory =
  { readonly space: string } | { readonly memory: { readonly space: string }; readonly private: boolean }

export interface ThreadOptions<T extends Schema = Schema> {
  /** Memories of other spaces, such as the agent's own, the most widely shared first. They are only read. */
  shared?: readonly SharedMemory[] | undefined
  /** Declares the facts that belong to this thread alone. */
  schema?: T | undefined
}

export interface LoadThreadOptions<T extends Schema = Schema> extends ThreadOptions<T>, WaitOptions {
  /** Says that the id has never been used, so no server is asked, and it works offline. */
  isNew?: boolean | undefined
}

/** A handle on one branch of a conversation. Its functions need no `this`. */
export interface Thread<S extends Schema = Schema, T extends Schema = Schema> {
  readonly id: string
  /** This branch, then what arrived late from other devices. The same array until it changes. */
  readonly messages: readonly ThreadMessage[]
  /** Whether the branch has messages before these that `loadEarlier` would bring. */
  readonly hasEarlier: boolean
  /** Every summary of the thread that is loaded, on any branch, oldest first. */
  readonly summaries: readonly Summary[]
  /** The facts of this thread alone. It needs `schema` in `openThread`. */
  readonly facts: Memory<T>
  /** Its title and the like, which the model is never shown. */
  readonly info: ThreadDetails
  /** Changes the fields that are given, and leaves the others as they are. */
  setInfo(changes: ThreadChanges, options?: SetInfoOptions): Receipt
  append(message: Message, options?: AppendOptions<S>): Appended
  /** Appends a user message that wants a reply. It works offline, and waits until somebody answers. */
  ask(content: Message['content'], options?: AskOptions<S>): Appended
  /** Set while a reply is owed, on whichever branch. */
  readonly live: Live | undefined
  /** Ends the reply that is owed. What has been read of it is kept, as a message that is marked `stopped`. */
  stop(): Receipt
  /** Asks again for a reply that failed, or was stopped before it said anything. Its finished steps are kept. */
  retry(): Receipt
  /** Approves one of `live.calls`, or denies it. The model is told the reason for a denial. */
  approve(callId: string, approved?: boolean, reason?: string): Receipt
  /** Starts a branch on which the message has other content, and is asked if the original was. That keeps its branch. */
  edit(messageId: string, content: Message['content'], options?: AppendOptions<S>): Appended
  /**
   * Steps back to just before an assistant message, by default the last reply. What is appended next is its sibling.
   * If its question was asked, it is asked again.
   */
  regenerate(messageId?: string): void
  /** The message and those written in its place, oldest first. */
  siblings(messageId: string): ThreadMessage[]
  /** Moves this handle to the latest branch through the message. */
  checkout(messageId: string): void
  /** Adds at least `count` earlier messages to `messages`, if there are that many. Default 50. `Infinity` loads all. */
  loadEarlier(options?: WaitOptions & { count?: number | undefined }): Promise<void>
  /** Builds the next request. For the same head message it builds the same one again. */
  prepare(options?: PrepareOptions): Promise<Turn<S>>
  /** Has older messages summarized. Resolves to undefined if there is nothing new to summarize. */
  compact(options: CompactOptions): Promise<Summary | undefined>
  /** Calls the listener when `messages`, `live`, `summaries` or `info` may have changed. */
  subscribe(listener: () => void): Unsubscribe
}
