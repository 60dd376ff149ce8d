import { isObject } from '../base/json.js'
import { HISTORY_TYPES } from './elision.js'
import { isName, type Position } from './ids.js'
import { isPlace } from './listing.js'
import type { StoredRecord } from './record.js'
import { isRange, type Range } from './record-format.js'

/** The most that one question may name, or ask to be told of. */
export const QUERY_LIMIT = 5_000

/** The records of one topic, such as a thread, newest first by `orderOf`. Those that tie with the last come too. */
export interface TopicQuery {
  readonly of: 'topic'
  readonly topic: string
  readonly types: readonly string[]
  /** Only those of a lower order. */
  readonly before?: number | undefined
  /** Asks for `Found.rest`. */
  readonly sums?: boolean | undefined
  readonly count: number
}

/** The records that may have a subject in these buckets, in any order. `more` says that there are over `count`. */
export interface SubjectsQuery {
  readonly of: 'subjects'
  readonly buckets: readonly number[]
  readonly count: number
}

/**
 * Threads by `placeOf`, ascending. The answer is the `recordsNamedBy` the listing of each, thread after thread. A thread
 * is any topic, other than the empty one, with a record of the `LISTED_TYPES`.
 */
export interface ThreadsQuery {
  readonly of: 'threads'
  /** Only those that are archived, or only those that are not. Default: both. */
  readonly archived?: boolean | undefined
  /** Only those of a greater place. */
  readonly after?: string | undefined
  /** Only those with these ids. */
  readonly only?: readonly string[] | undefined
  /** How many threads. */
  readonly count: number
}

/** Asks which history records there are. A ledger that holds them all and a store's index give the same answer. */
export type Query = TopicQuery | SubjectsQuery | ThreadsQuery

/** The most terms in one `WordsQuery`. */
export const MOST_TERMS = 64

/**
 * The messages likeliest to match a search, each with the three before and after it in its thread. The terms are those
 * of our own search. Only a server answers it, from its full-text index.
 */
export interface WordsQuery {
  readonly of: 'words'
  readonly terms: readonly string[]
  /** How many matches, up to a seventh of `QUERY_LIMIT`. With 0 it asks only for the statistics. */
  readonly count: number
}

export const MOST_MATCHES = 700

/** What a ranker must know of all the messages that it does not hold. */
export interface FoundWords {
  /** How many messages there are, and how many terms they have between them, stop words aside. */
  readonly count: number
  readonly length: number
  /** How many have each of the query's terms. A high number is an estimate. */
  readonly having: readonly number[]
  /** `ids` in stretches of messages that follow each other in a thread: the length of each. */
  readonly runs: readonly number[]
}

/**
 * The messages whose stored vectors are closest to this one, each with the three before and after it, and the vectors
 * of all those. Some messages that have no vector come too. Only a server answers it.
 */
export interface NearQuery {
  readonly of: 'near'
  /** With none, no message has a vector. */
  readonly model?: string | undefined
  /** One signed byte for each dimension, in base64. */
  readonly int8: string
  readonly count: number
  /** The records of more messages whose vectors are wanted. */
  readonly also: readonly string[]
}

/** The lists have the ids of messages' records. */
export interface FoundNear {
  /** How many messages had a vector. */
  readonly compared: number
  readonly closest: readonly string[]
  /** Some that have no vector. */
  readonly lacking: readonly string[]
  /** Whether each message of the space was either compared or is in `lacking`. */
  readonly isWhole: boolean
}

/** What a partial replica asks its server: a query, perhaps with the records that it finds, or the records in `ranges`. */
export interface Ask {
  readonly query?: Query | WordsQuery | NearQuery | undefined
  readonly withRecords?: boolean | undefined
  readonly ranges?: readonly Range[] | undefined
}

export interface Found {
  readonly ids: readonly string[]
  /** Whether the query's `count` has left some out. */
  readonly more: boolean
  /**
   * With `sums`: the `checksumOf` those that were left out. An index keeps the total of each topic and type, and takes
   * from it the records that are no older than the page.
   */
  readonly rest?: number | undefined
  /** In the answer to a `WordsQuery`. */
  readonly words?: FoundWords | undefined
  /** In the answer to a `NearQuery`. */
  readonly near?: FoundNear | undefined
}

export const CHECKSUM_MODULUS = 0x8000_0000

/** Tells whether two sets of records are the same, unless by design. It is a plain sum, so a database can keep it. */
export function checksumOf(records: readonly Position[], start = 0): number {
  return records.reduce((sum, { writer, clock }) => (sum + writer + clock + 1) % CHECKSUM_MODULUS, start)
}

/** Places a record in its topic: by its Lamport time where it has one, as a thread's nodes do, or else by when it was said. */
export function orderOf({ value, saidAt }: StoredRecord): number {
  return isObject(value) && Number.isSafeInteger(value.n) ? (value.n as number) : saidAt
}

const isList = (list: unknown, fits: (item: never) => boolean) =>
  Array.isArray(list) && list.length <= QUERY_LIMIT && (list as never[]).every(fits)

export function isAsk({ query, ranges = [] }: Record<string, unknown>): boolean {
  return (query === undefined || isQuery(query)) && isList(ranges, isRange)
}

const isThreadsQuery = ({ archived = false, after, only = [] }: Record<string, unknown>) =>
  typeof archived === 'boolean' && (after === undefined || isPlace(after)) && isList(only, isName)

const isMatchCount = (count: unknown) =>
  Number.isSafeInteger(count) && (count as number) >= 0 && (count as number) <= MOST_MATCHES

const isWordsQuery = ({ terms, count }: Record<string, unknown>) =>
  isList(terms, isName) && (terms as string[]).length <= MOST_TERMS && isMatchCount(count)

const isNearQuery = ({ model, int8, count, also }: Record<string, unknown>) =>
  (model === undefined || isName(model)) && typeof int8 === 'string' && isMatchCount(count) && isList(also, isName)

function isQuery(query: unknown): boolean {
  if (!isObject(query)) return false
  const { of, count, topic, types, before = 0, buckets } = query as Record<string, unknown>
  if (of === 'words') return isWordsQuery(query)
  if (of === 'near') return isNearQuery(query)
  if (!Number.isSafeInteger(count) || (count as number) < 1 || (count as number) > QUERY_LIMIT) return false
  if (of === 'subjects') return isList(buckets, Number.isSafeInteger)
  if (of === 'threads') return isThreadsQuery(query)
  const hasTypes = isList(types, (type) => HISTORY_TYPES.has(type))
  return of === 'topic' && isName(topic) && hasTypes && Number.isSafeInteger(before)
}
