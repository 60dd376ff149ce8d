// A vector is a `piece` record: `{ model, of, int8 }`. Every release treats a piece as history that can be made again.
// So rooms and on-demand devices hold it only while they need it, and no erasure or prune ever writes it back.

import {
  bounded,
  FactweaveError,
  fetchFound,
  fromBase64,
  hashText,
  isObject,
  QUERY_LIMIT,
  type Replica,
  type StoredRecord,
  subjects,
  subjectsOf,
  subjectsOfThread,
  toBase64,
} from '../../core/index.js'
import { PIECE } from '../../prompt/messages/record-types.js'
import type { Item } from '../search/entry.js'
import { cutForModel, type Vector, vectorOf } from './embed.js'

const TOPIC = 'vectors:'
const DAY_MS = 86_400_000
/** Topics for all but messages, so that a look for one new fact's vector does not list those of all the others. */
const SHARDS = 16
const ASKS_AT_ONCE = 8
/** After this, to embed again is better than to wait for the server. */
const FETCH_WAIT_MS = 5000

/** Where the vector of one text is kept. */
export interface Address {
  readonly topic: string
  /** A hash of the text, and of what it belongs to. */
  readonly of: string
}

export const isVectorRecord = ({ type, topic }: StoredRecord): boolean => type === PIECE && topic.startsWith(TOPIC)

/** A thread's vectors are grouped by day, so that a device fetches little more than those of the messages it holds. */
export function addressOf({ scope }: Replica, model: string, { found, words }: Item): Address {
  const { kind, key, thread, saidAt } = found
  const of = hashText(JSON.stringify([kind, key, cutForModel(words)]))
  const group = thread === undefined ? of.charCodeAt(0) % SHARDS : [thread, Math.floor(saidAt / DAY_MS)]
  return { topic: TOPIC + hashText(JSON.stringify([model, scope, group])), of }
}

/** Every subject whose erasure takes the item. */
function aboutOf({ scope }: Replica, { found: { kind, key, thread }, remark }: Item): string[] {
  if (kind === 'fact' || kind === 'document')
    return [subjects.key(key, scope), subjects.derived(key, scope), ...(scope ? [subjects.scope(scope)] : [])]
  const own = thread === undefined ? [subjects.message(key)] : subjectsOfThread(thread).repeating([key])
  return [...new Set([...own, ...(remark ? subjectsOf(remark.record) : [])])]
}

/** Has a replica that lacks history load these topics. False if it may lack some, as when the server was out of reach. */
export async function fetchVectors(replica: Replica, topics: readonly string[], stop: AbortSignal): Promise<boolean> {
  let hasAll = true
  try {
    for (let start = 0; start < topics.length && replica.link.isPartial; start += ASKS_AT_ONCE) {
      const fetchOne = (topic: string, signal: AbortSignal) =>
        fetchFound(replica, { of: 'topic', topic, types: [PIECE], count: QUERY_LIMIT }, { signal })
      const some = topics.slice(start, start + ASKS_AT_ONCE)
      const wait = { signal: stop, timeoutMs: FETCH_WAIT_MS }
      const found = await bounded(
        'vectors',
        (signal) => Promise.all(some.map((topic) => fetchOne(topic, signal))),
        wait,
      )
      hasAll &&= !found.some(({ more, ids }) => more || ids.length >= QUERY_LIMIT)
    }
    return hasAll
  } catch (error) {
    if (error instanceof FactweaveError) return false
    throw error
  }
}

/** The records that the replica holds in a topic, by their `of`. */
export function recordsIn({ ledger }: Replica, topic: string): Map<unknown, StoredRecord> {
  return new Map(ledger.records(PIECE, topic).map((record) => [isObject(record.value) && record.value.of, record]))
}

/** Undefined unless the record holds a vector of this size: any peer may have written it. */
export function vectorIn({ value }: StoredRecord, dimensions: number): Vector | undefined {
  const text = isObject(value) && value.int8
  if (typeof text !== 'string' || !/^[A-Za-z0-9+/]+=*$/.test(text)) return undefined
  const bytes = new Int8Array(fromBase64(text))
  return bytes.length === dimensions ? vectorOf(bytes) : undefined
}

/** One record for each, or none where the memory is closed, full or not allowed to. */
export function writeVectors(
  replica: Replica,
  model: string,
  vectors: readonly (readonly [Item, Vector])[],
): StoredRecord[] {
  const records: StoredRecord[] = []
  try {
    replica.commit((draft) => {
      for (const [item, { bytes }] of vectors) {
        const { topic, of } = addressOf(replica, model, item)
        const value = { model, of, int8: toBase64(new Uint8Array(bytes)) }
        records.push(draft.record(PIECE, value, { topic, about: aboutOf(replica, item), source: 'inferred' }))
      }
    })
    return records
  } catch (error) {
    if (error instanceof FactweaveError) return []
    throw error
  }
}
