import { isObject, memoize, type Position, type StoredRecord } from '../../core/index.js'
import type { KeyOrder } from '../conversation/key-order.js'
import { JOURNAL } from '../messages/record-types.js'
import { idFrom, isRef, isRefs, refTo } from '../messages/refs.js'
import type { RebaseCause } from '../types.js'

/** A snapshot. It starts a journal, or rebases one. */
export interface Base {
  /** The pieces of the reading guide, the shared memories, the user's and the thread's. */
  readonly blocks: readonly (string | undefined)[]
  /** Digests of the instructions and of the tools. The app supplies both each time, so neither is stored. */
  readonly setup: string
  readonly tools: string | undefined
  readonly summaries: readonly string[]
  readonly cause: RebaseCause | undefined
  readonly budget: number | undefined
  /** Whether the budget left facts out. */
  readonly partial: boolean
}

/** Ties an entry to the messages of an app that keeps its own. */
export interface Anchor {
  readonly digest: string
  /** Their digest with the keys of every object sorted, where that is another. */
  readonly sorted: string | undefined
  /** For the messages that are new in this entry. */
  readonly order: KeyOrder | undefined
}

/**
 * What one request added to its thread. An entry holds no content, only the ids of pieces, so an
 * erasure leaves the tree whole.
 */
export interface EntryFields {
  /** How many messages preceded it. */
  readonly messages: number
  readonly anchor: Anchor | undefined
  readonly base: Base | undefined
  /** Changes and notes, which count against the budget. */
  readonly changes: string | undefined
  /** Recall and notices, which do not. */
  readonly aside: string | undefined
  /** The view, as a difference from that of the entry before: clocks, or the piece that lists them. */
  readonly seen: readonly string[] | string
  readonly asOf: number
  readonly tombstones: number
}

export interface Entry extends EntryFields {
  readonly record: StoredRecord
}

/** The usual entry, of a turn with no change, is only a count of messages. */
export function encodeEntry(entry: EntryFields, from: Position, now: number) {
  const { base, seen } = entry
  const ref = (id: string | undefined) => (id === undefined ? undefined : refTo(id, from))
  return {
    m: entry.messages,
    on: entry.anchor?.digest,
    sorted: entry.anchor?.sorted,
    order: entry.anchor?.order,
    add: ref(entry.changes),
    aside: ref(entry.aside),
    seen: typeof seen === 'string' ? ref(seen) : seen.length ? seen : undefined,
    ago: now - entry.asOf || undefined,
    lost: entry.tombstones || undefined,
    base: base && {
      ...base,
      blocks: base.blocks.map((id) => ref(id) ?? null),
      summaries: base.summaries.length ? base.summaries.map(ref) : undefined,
      partial: base.partial || undefined,
    },
  }
}

const textOr = (value: unknown) => (typeof value === 'string' ? value : undefined)
const wholeOr0 = (value: unknown) => (Number.isSafeInteger(value) ? (value as number) : 0)

function decode(record: StoredRecord): Entry | undefined {
  if (record.type !== JOURNAL || !isObject(record.value)) return undefined
  const { m, on, sorted, order, add, aside, seen, ago, lost, base } = record.value as Record<string, unknown>
  if (!Number.isSafeInteger(m)) return undefined
  const id = (ref: unknown) => (isRef(ref) ? idFrom(ref, record) : undefined)
  return {
    record,
    messages: m as number,
    anchor:
      typeof on === 'string'
        ? { digest: on, sorted: textOr(sorted), order: isObject(order) ? (order as KeyOrder) : undefined }
        : undefined,
    changes: id(add),
    aside: id(aside),
    seen: Array.isArray(seen) ? seen.flatMap((clock) => textOr(clock) ?? []) : (id(seen) ?? []),
    asOf: record.recordedAt - wholeOr0(ago),
    tombstones: wholeOr0(lost),
    base:
      isObject(base) && Array.isArray(base.blocks)
        ? {
            blocks: base.blocks.map(id),
            setup: textOr(base.setup) ?? '',
            tools: textOr(base.tools),
            summaries: isRefs(base.summaries) ? base.summaries.map((ref) => idFrom(ref, record)) : [],
            cause: textOr(base.cause) as RebaseCause | undefined,
            budget: typeof base.budget === 'number' ? base.budget : undefined,
            partial: base.partial === true,
          }
        : undefined,
  }
}

export const entryOf = /* @__PURE__ */ memoize(decode)

export function piecesNamedBy({ base, changes, aside, seen }: Entry): string[] {
  return [...(base?.blocks ?? []), changes, aside, seen].filter((id) => typeof id === 'string')
}
