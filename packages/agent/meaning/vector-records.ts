// A vector is a `piece` record: `{ model, of, int8 }`. A message's also has `n`, when it was said, by which a topic is
// ordered. Every release treats a piece as history that can be made again. So rooms and on-demand devices hold it only
// while they need it, and no erasure or prune ever writes it back.

import {
  bounded,
  FactweaveError,
  fetchFound,
  hashText,
  isObject,
  orderOf,
  QUERY_LIMIT,
  type Replica,
  type StoredRecord,
  subjects,
  subjectsOf,
  subjectsOfThread,
} from '../../core/index.js'
import { PIECE } from '../../prompt/messages/record-types.js'
import type { Item } from '../search/entry.js'
import { cutForModel, textOfVector, type Vector, vectorFromText } from './embed.js'

const TOPIC = 'vectors:'
/** Topics for all but messages, so that a look for one new fact's vector does not list those of all the others. */
const SHARDS = 16
/** A vector whose claims have more subjects than this goes with any erasure, and is then stored again. */
const MOST_SUBJECTS = 64
const ASKS_AT_ONCE = 8
/** After this, to embed again is better than to wait for the server. */
const FETCH_WAIT_MS = 5000

/** Where the vector of one text is kept. */
export interface Address {
  readonly topic: string
  /** The id of a message's record. For anything else, a hash of the text and of what it belongs to. */
  readonly of: string
}

export const isVectorRecord = ({ type, topic }: StoredRecord): boolean => type === PIECE && topic.startsWith(TOPIC)

/** The topic of all messages' vectors. A replica that lacks history never lists it, and asks for the nearest instead. */
export const messageVectorsOf = (model: string): string => TOPIC + hashText(JSON.stringify([model]))

export function addressOf({ scope }: Replica, model: string, { found: { kind, key }, words, remark }: Item): Address {
  if (kind === 'message' && remark) return { topic: messageVectorsOf(model), of: remark.record.id }
  const of = hashText(JSON.stringify([kind, key, cutForModel(words)]))
  return { topic: TOPIC + hashText(JSON.stringify([model, scope, of.charCodeAt(0) % SHARDS])), of }
}

/** Every subject whose erasure takes the item. An eraser that has not seen a claim knows nothing of its key. */
function aboutOf(replica: Replica, { found: { key, thread }, remark, claims }: Item): string[] {
  if (claims) {
    const { scope } = replica
    const own = [
      ...replica.subjectsOf('key', key),
      ...replica.subjectsOf('derived', key),
      ...(scope ? [subjects.scope(scope)] : []),
    ]
    const sources = new Set(claims.flatMap(sourcesOf))
    return [...new Set([...own, ...(sources.size > MOST_SUBJECTS ? [subjects.everything] : sources)])]
  }
  const own = thread === undefined ? [subjects.message(key)] : subjectsOfThread(thread).repeating([key])
  return [...new Set([...own, ...(remark ? subjectsOf(remark.record) : [])])]
}

/** The subjects that kill a claim without naming its key. */
const sourcesOf = ({ fields: { about = [], ev } }: StoredRecord) =>
  about.concat(ev?.messages?.map(subjects.citing) ?? [])

async function fetchTopic(replica: Replica, topic: string, stop: AbortSignal): Promise<boolean> {
  for (let before: number | undefined; ; ) {
    const query = { of: 'topic', topic, types: [PIECE], before, count: QUERY_LIMIT } as const
    const wait = { signal: stop, timeoutMs: FETCH_WAIT_MS }
    const { ids, more } = await bounded('vectors', (signal) => fetchFound(replica, query, { signal }), wait)
    const oldest = replica.ledger.get(ids.at(-1) ?? '')
    if (!more || !oldest) return !more
    before = orderOf(oldest)
  }
}

/** Has a replica that lacks history load these topics. False if it may lack some, as when the server was out of reach. */
export async function fetchVectors(replica: Replica, topics: readonly string[], stop: AbortSignal): Promise<boolean> {
  let hasAll = true
  try {
    for (let start = 0; start < topics.length && replica.link.isPartial; start += ASKS_AT_ONCE) {
      const some = topics.slice(start, start + ASKS_AT_ONCE)
      if ((await Promise.all(some.map((topic) => fetchTopic(replica, topic, stop)))).includes(false)) hasAll = false
    }
    return hasAll
  } catch (error) {
    if (error instanceof FactweaveError) return false
    throw error
  }
}

export const sourceOf = ({ value }: StoredRecord): unknown => isObject(value) && value.of

export const vectorIn = ({ value }: StoredRecord): Vector | undefined => vectorFromText(isObject(value) && value.int8)

/** The records that the replica holds in a topic, by their `of`. */
export function recordsIn({ ledger }: Replica, topic: string): Map<unknown, StoredRecord> {
  return new Map(ledger.records(PIECE, topic).map((record) => [sourceOf(record), record]))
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
      for (const [item, vector] of vectors) {
        const { topic, of } = addressOf(replica, model, item)
        const { kind, saidAt } = item.found
        const value = { model, of, int8: textOfVector(vector), ...(kind === 'message' && { n: saidAt }) }
        records.push(draft.record(PIECE, value, { topic, about: aboutOf(replica, item), source: 'inferred' }))
      }
    })
    return records
  } catch (error) {
    if (error instanceof FactweaveError) return []
    throw error
  }
}
