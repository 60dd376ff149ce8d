import { isObject } from './json.js'
import type { Ledger } from './ledger.js'
import { compareSaid, type StoredRecord } from './record.js'
import type { Source } from './record-format.js'
import type { Snapshot } from './snapshot.js'

/** The record type of a raw note: `{ id, text }`, about `subjects.message(id)`. Retries share an id. */
export const NOTE = 'note'
/** The record type that ends a note's time in the raw tail. Its topic is the note's id. */
export const CONSOLIDATED = 'consolidated'

/** Text that is remembered as it was said, before anything has made facts of it. */
export interface Note {
  readonly id: string
  readonly text: string
  readonly source: Source
  readonly saidAt: number
  /** The id of its commit's receipt. */
  readonly commit: string
}

export function noteOf({ value, source, saidAt, commit }: StoredRecord): Note | undefined {
  if (!isObject(value) || typeof value.id !== 'string' || typeof value.text !== 'string') return undefined
  return { id: value.id, text: value.text, source, saidAt, commit }
}

const isOpenIn = (source: Pick<Snapshot, 'records'>) => (record: StoredRecord) => {
  const id = noteOf(record)?.id
  return id && !source.records(CONSOLIDATED, id).length
}

const tails = new WeakMap<Ledger, { revision: number; count: number; open: StoredRecord[] }>()

/** The records of the notes that are pending now. Kept between calls, so that consolidated ones cost nothing. */
export function openNotes(ledger: Ledger): readonly StoredRecord[] {
  const { index, revision } = ledger
  const known = tails.get(ledger)
  const { count, open } = known?.revision === revision ? known : { count: 0, open: [] }
  const all = index.records(NOTE)
  const tail = { revision, count: all.length, open: [...open, ...all.slice(count)].filter(isOpenIn(index)) }
  tails.set(ledger, tail)
  return tail.open
}

/** The raw tail: notes not yet consolidated, in the order in which they were said. */
export function pendingNotes(view: Snapshot): Note[] {
  const { ledger } = view.replica
  const isPresent = view.bound.size === ledger.size && view.bound.knownAt === undefined
  const pending = isPresent ? [...openNotes(ledger)] : view.records(NOTE).filter(isOpenIn(view))
  // Of notes that share an id the most trusted counts, so that a guess cannot shadow a statement.
  const counted = new Map<string, StoredRecord>()
  for (const record of pending.sort((a, b) => b.rank - a.rank || compareSaid(a, b))) {
    const { id } = noteOf(record) as Note
    if (!counted.has(id)) counted.set(id, record)
  }
  return [...counted.values()].sort(compareSaid).map((record) => noteOf(record) as Note)
}
