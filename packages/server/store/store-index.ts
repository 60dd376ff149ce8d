import type { Commit, Found, Query, Range, StoredRecord } from '../../core/index.js'
import type { Rows, TextQuery } from '../indexing/tables.js'
import type { Services } from './services.js'
import type { Log, Store } from './store.js'

/** How a space stands, and what a follower needs to get there. */
export interface News extends Omit<Log, 'updates'> {
  /**
   * Sealed updates, to be merged in one call by a ledger that `mayElide`. They hold all that came after the `seq` that
   * was asked for, history included, and tombstones for the history that has died since. They may repeat what is held.
   */
  readonly updates: readonly Uint8Array[]
  /**
   * The updates are the space's core instead: every clock, with each record that `mayElide` elided. That is the answer
   * after `seq` 0, and to a follower so far behind that the rest would take more than a few megabytes.
   */
  readonly isCore: boolean
  /** The size of the space's log. */
  readonly bytes: number
}

export interface Pieces {
  /** A piece for each record and for each stretch of tombstones, by writer and clock. The records are the caller's own. */
  readonly pieces: Commit[]
  /** What was asked for and not reached. Ask for it next. */
  readonly rest: Range[]
}

/** Reads one space. Each call sees one moment, and every write that resolved before it. */
export interface SpaceReader {
  /** What `findIn` gives on the whole space. Rejects a kind of query that it has no index for. */
  find(query: Query | TextQuery): Promise<Found>
  /** Stops after about `maxBytes`, but always makes progress. Clocks that the space has not reached are left out. */
  read(ranges: readonly Range[], maxBytes?: number): Promise<Pieces>
  /** Those of the leases under which nothing may be stored any more. */
  revoked(leases: readonly string[]): Promise<string[]>
}

/** What one write does to a space. */
export interface Effects {
  /** Whole commits that follow on from what is stored. None may have an elided clock. */
  readonly commits: readonly Commit[]
  /** Stored clocks that are tombstones from now on. It may name some that already are. */
  readonly dead?: readonly Range[] | undefined
  /** Stored records whose `offset` has changed. */
  readonly redated?: readonly StoredRecord[] | undefined
  /** Also clear what has died, now or earlier, from the store's files, as far as the store can. */
  readonly erases?: boolean | undefined
}

/** How a space stands after a write. One write may take several `seq`s. */
export type Written = Pick<News, 'seq' | 'bytes'>

/**
 * Serves a space without loading it. Its implementer owes these:
 * - Each call costs what its answer or its effects hold, not what the space holds. The exception is the first call
 *   after `Store.write` or `Store.restore` has changed the space, which waits while the index catches up.
 * - The space's log stays the truth: `Store.read` gives all that was written here, without what has died, and what
 *   `Store.write` stores shows here. Catching up may move `seq` on, with entries that hold nothing new.
 * - It keeps the core's checkpoint itself.
 */
export interface StoreIndex {
  /** One consistent read, as `Store.read` is. */
  follow(space: string, afterSeq: number): Promise<News>
  reader(space: string): SpaceReader
  readonly services: Services
  /** Lends the space's rows for one transaction, under its lock if it `writes`. A space that was never written has none. */
  rows<T>(space: string, writes: boolean, work: (rows: Rows) => Promise<T>): Promise<T | undefined>
  /**
   * Takes the space's lock, reads as `follow` does, and calls `decide` at most once. Its reader sees the space as `news`
   * has it, and ends with the call. Other writes wait meanwhile, so `decide` must await nothing else of the store.
   * The effects are stored in one transaction, which resolves and fails as `Store.write` does.
   */
  write(
    space: string,
    afterSeq: number,
    decide: (news: News, reader: SpaceReader) => Effects | undefined | Promise<Effects | undefined>,
  ): Promise<Written>
}

const indexes = new WeakMap<Store['write'], { read: Store['read']; index: StoreIndex }>()

/** Gives a store its index. Its `read` and `write` must be its own, not a prototype's. */
export function withIndex<S extends Store>(store: S, index: StoreIndex): S {
  indexes.set(store.write, { read: store.read, index })
  return store
}

/**
 * Undefined for an app's own store, which is served from a whole ledger. That includes a built-in store whose `read` or
 * `write` the app has wrapped, to encrypt entries, say: the index would go around the wrapper.
 */
export function indexOf({ read, write }: Store): StoreIndex | undefined {
  const known = indexes.get(write)
  return known?.read === read ? known.index : undefined
}
