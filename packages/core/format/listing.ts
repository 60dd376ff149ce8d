import { compareText, isObject } from '../base/json.js'
import { hashText, isName } from './ids.js'
import type { StoredRecord } from './record.js'

// A `thread` record sets one field of the thread that is its topic. Its value is `{ n, field, to }`, and has no `to`
// if it clears the field. Of the records on a field, the one with the greatest `n` is in force.

export const THREAD_INFO = 'thread'

/** The field that holds the last word on the thread's turn: asked again, stopped, failed or done. */
export const TURN_FIELD = 'turn'
/** The field that says how far the thread has been learned from. */
export const LEARNED_FIELD = 'learned'
/** The field that holds the idempotency keys of the latest requests about the thread. */
export const REQUESTS_FIELD = 'requests'
/** The library's notes on a thread's messages, as opposed to what an app sets. */
export const OWN_FIELDS: readonly string[] = [TURN_FIELD, LEARNED_FIELD, REQUESTS_FIELD]

/** The types that a listing is made from. The last that a thread has any of dates it. */
export const LISTED_TYPES: readonly string[] = [THREAD_INFO, 'journal', 'message']

export interface FieldInForce {
  readonly field: string
  readonly id: string
  readonly n: number
  readonly isTrue: boolean
}

/** What a list of threads needs to know of one. It is JSON, and holds no title and no other words of the user's. */
export interface Listing {
  /** The record that dates the thread. `rank` is its type's index in `LISTED_TYPES`. */
  readonly last: { readonly id: string; readonly rank: number; readonly at: number }
  readonly fields: readonly FieldInForce[]
}

/** Bounds the work that a faulty writer can cause. The first by name stay. */
const MOST_FIELDS = 256

function withField(fields: Listing['fields'], { id, type, value }: StoredRecord): Listing['fields'] {
  if (type !== THREAD_INFO || !isObject(value)) return fields
  const { field, n, to } = value
  if (!isName(field) || typeof n !== 'number' || !Number.isSafeInteger(n)) return fields
  const rival = fields.find((other) => other.field === field)
  if (rival && (rival.n > n || (rival.n === n && rival.id >= id))) return fields
  return [...fields.filter((other) => other !== rival), { field, id, n, isTrue: to === true }]
    .sort((a, b) => compareText(a.field, b.field))
    .slice(0, MOST_FIELDS)
}

/**
 * A thread's listing with one more of its records, which must be of a listed type. Neither order nor repeats matter, and
 * it returns the same object if nothing changes. So a store keeps a listing up as records come. Only when one of
 * `recordsNamedBy` it dies must it be made afresh: from the `thread` records, and the message and journal last said.
 */
export function listWith(listing: Listing | undefined, record: StoredRecord): Listing {
  const { id, saidAt: at } = record
  const rank = LISTED_TYPES.indexOf(record.type)
  const fields = withField(listing?.fields ?? [], record)
  const last = listing?.last
  if (!listing || !last || (rank - last.rank || at - last.at || +(id > last.id)) > 0)
    return { last: { id, rank, at }, fields }
  return fields === listing.fields ? listing : { last, fields }
}

/** Whoever holds these records makes the same listing from them. They are in a fixed order. */
export const recordsNamedBy = ({ last, fields }: Listing): string[] =>
  [...new Set([last.id, ...fields.map(({ id }) => id)])].sort()

const isSet = ({ fields }: Listing, name: string) => fields.some(({ field, isTrue }) => field === name && isTrue)

export const isArchived = (listing: Listing): boolean => isSet(listing, 'archived')

/** A note of the library's that has crossed a prune is all that is left of its thread, and makes none. */
export const isListed = ({ last, fields }: Listing): boolean =>
  LISTED_TYPES[last.rank] !== THREAD_INFO || fields.some(({ field }) => !OWN_FIELDS.includes(field))

const LATEST = 8_640_000_000_000_000

/** 47 hex digits, by which threads sort in ascending order: pinned first, then the most recently updated. */
export function placeOf(thread: string, listing: Listing): string {
  const { at } = listing.last
  // Its two halves are each exact, which the whole is not for a time long before 1970.
  const [high, low] = [Math.floor(at / 2 ** 16), at - Math.floor(at / 2 ** 16) * 2 ** 16]
  const age = (LATEST / 2 ** 16 - high).toString(16).padStart(10, '0') + (0xffff - low).toString(16).padStart(4, '0')
  return `${isSet(listing, 'pinned') ? 0 : 1}${age}${hashText(thread)}`
}

export const isPlace = (value: unknown): value is string => typeof value === 'string' && /^[0-9a-f]{47}$/.test(value)
