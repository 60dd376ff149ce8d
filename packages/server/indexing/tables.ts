import type { Found, StoredRecord, WordsQuery } from '../../core/index.js'
import type { Log } from '../store/store.js'
import { after, type KeyRange } from './keys.js'

/** An entry of a log, or a segment of a core. */
export type Stored = readonly [seq: number, data: Uint8Array]

/** Sealed updates by `seq`. What is replaced or deleted here must leave no copy where the store `erases`. */
export interface Shelf {
  /** The first `limit` after a `seq`, in order, without reading their data. */
  sizes(afterSeq: number, limit: number): Promise<(readonly [seq: number, bytes: number])[]>
  /** In order, from after the one `seq` up to and with the other. */
  between(afterSeq: number, lastSeq: number): Promise<Stored[]>
  /** Those that there are, in any order. */
  get(seqs: readonly number[]): Promise<Stored[]>
  /** On the log, only for an entry that is there. */
  put(stored: readonly Stored[]): Promise<void>
  delete(seqs: readonly number[]): Promise<void>
}

/** Both are ASCII, and hold ids, times and hashes only: a B-tree keeps stray copies of its rows. */
export type Row = readonly [key: string, value: string]

export type { KeyRange }

/** Sorted by the bytes of their keys. */
export interface Rows {
  /** For each range, its first `limit` rows, or with `isReversed` its last, last first. */
  scan(ranges: readonly KeyRange[], limit: number, isReversed?: boolean): Promise<Row[][]>
  /** No key comes twice. */
  put(rows: readonly Row[]): Promise<void>
  delete(keys: readonly string[]): Promise<void>
}

/** A message that a search can find, by the id of its record. */
export interface Listed {
  readonly id: string
  readonly saidAt: number
}

/**
 * The messages that `pick` chooses among the `latest` to have arrived, each with the three before and after it. `more`
 * says that there are older ones. Only the server itself asks this.
 */
export interface PickQuery {
  readonly of: 'picked'
  readonly latest: number
  pick(messages: readonly Listed[]): readonly string[]
}

export type TextQuery = WordsQuery | PickQuery

/**
 * The database's own full-text index. It is told of each history
 * record, perhaps more than once, in the transaction that stores or removes it. It must empty with the space's state.
 */
export interface TextIndex {
  add(records: readonly StoredRecord[]): Promise<void>
  remove(records: readonly StoredRecord[]): Promise<void>
  find(query: TextQuery): Promise<Found>
}

export interface Head extends Omit<Log, 'updates'> {
  /** What was last saved. */
  readonly state: string | undefined
}

/** One space, in one transaction: all that a kind of database must provide to be indexed. */
export interface Tables {
  readonly space: string
  /** Where the transaction began. */
  readonly head: Head
  readonly log: Shelf
  readonly core: Shelf
  readonly rows: Rows
  readonly text: TextIndex
  /** Adds entries to the log, which then ends at `seq`. */
  append(seq: number, updates: readonly Uint8Array[]): Promise<void>
  /**
   * Comes before any change to the index. `seq` is the log's last. Deleting that entry, as a compaction and a restore do
   * in any release, must delete the state, the core and the rows with it.
   */
  save(state: string, seq: number): Promise<void>
  /** Deletes the state, the core and the rows. */
  clear(): Promise<void>
  /** After the commit, clears what has been deleted from the store's files. */
  erases(): void
  /** Lets the event loop turn, if it has been held for long. */
  breathe(): Promise<void> | undefined
}

/**
 * Runs both steps in one transaction, under the space's lock if it `writes`. `prepare` may run again, on fresh tables.
 * `finish` runs at most once.
 */
export type Transact = <Prepared, Result>(
  space: string,
  writes: boolean,
  prepare: (tables: Tables) => Promise<Prepared>,
  finish: (prepared: Prepared) => Result | Promise<Result>,
) => Promise<Result>

const SLICE_MS = 10
let sliceBegan: number | undefined

/** For `Tables.breathe`. A slice is timed from the first call in a turn of the event loop. */
export function breathe(): Promise<void> | undefined {
  const now = performance.now()
  if (sliceBegan === undefined) {
    sliceBegan = now
    setImmediate(() => {
      sliceBegan = undefined
    })
  }
  return now - sliceBegan < SLICE_MS ? undefined : new Promise((resolve) => setImmediate(resolve))
}

export const ROWS_PER_SLICE = 1000

/** Up to `count` rows of each range, read a page at a time. */
export async function scanAll(
  tables: Pick<Tables, 'rows' | 'breathe'>,
  ranges: readonly KeyRange[],
  count: number,
  isReversed = false,
): Promise<Row[]> {
  const limit = Math.min(count, ROWS_PER_SLICE)
  const all: Row[] = []
  for (let open = ranges, taken = 0; open.length && taken < count; taken += limit) {
    await tables.breathe()
    const pages = await tables.rows.scan(open, limit, isReversed)
    for (const page of pages) all.push(...page)
    open = open.flatMap(([from, to], index): KeyRange[] => {
      const last = pages[index]?.[limit - 1]?.[0]
      return last === undefined ? [] : [isReversed ? [from, last] : [after(last), to]]
    })
  }
  return all
}

/** The items in lists of at most `size`, with a chance for the event loop to turn before each. */
export async function* inSlices<T>(
  tables: Pick<Tables, 'breathe'>,
  items: readonly T[],
  size: number,
): AsyncGenerator<T[]> {
  for (let at = 0; at < items.length; at += size) {
    await tables.breathe()
    yield items.slice(at, at + size)
  }
}
