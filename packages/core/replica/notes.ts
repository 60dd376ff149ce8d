import { getOrAdd } from '../base/groups.js'
import { isObject } from '../base/json.js'
import { compareSaid, type StoredRecord } from '../format/record.js'
import type { Source } from '../format/record-format.js'
import type { Cursor } from '../ledger/cursor.js'
import type { Ledger } from '../ledger/ledger.js'
import { isPresent, type Pin } from './pin.js'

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

type ById = Map<string, StoredRecord>

/** Of notes that share an id the most trusted counts, so that a guess cannot shadow a statement. */
function collect(notes: ById, records: readonly StoredRecord[]): ById {
  for (const record of records) {
    const id = noteOf(record)?.id
    const rival = id ? notes.get(id) : undefined
    if (id && (!rival || (record.rank - rival.rank || compareSaid(rival, record)) > 0)) notes.set(id, record)
  }
  return notes
}

const tails = new WeakMap<Ledger, { cursor: Cursor; notes: ById }>()

/** Every pending note, and some that were consolidated since. Kept between calls, so that old notes cost nothing. */
function tailOf(ledger: Ledger): ById {
  const tail = getOrAdd(tails, ledger, () => ({ cursor: ledger.cursor(true), notes: new Map() }))
  const arrived = tail.cursor.advance()?.filter(({ type }) => type === NOTE)
  if (!arrived) tail.notes = new Map()
  return collect(tail.notes, arrived ?? ledger.records(NOTE))
}

/** The note's record, unless it is erased or consolidated. */
export function pendingRecord(ledger: Ledger, id: string): StoredRecord | undefined {
  return ledger.records(CONSOLIDATED, id).length ? undefined : tailOf(ledger).get(id)
}

/** The raw tail: notes not yet consolidated, in the order in which they were said. */
export function pendingNotes(view: Pin): Note[] {
  const { ledger } = view.replica
  const notes = isPresent(view) ? tailOf(ledger) : collect(new Map(), view.records(NOTE))
  for (const id of notes.keys()) if (view.records(CONSOLIDATED, id).length) notes.delete(id)
  return [...notes.values()].sort(compareSaid).map((record) => noteOf(record) as Note)
}
