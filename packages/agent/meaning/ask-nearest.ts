import {
  FactweaveError,
  fetchRecords,
  MOST_MATCHES,
  QUERY_LIMIT,
  type Replica,
  type WaitOptions,
} from '../../core/index.js'
import { type Entry, recordOf } from '../search/entry.js'
import type { Findable } from '../search/hit.js'
import { remarkItem } from '../search/items.js'
import { textOfVector, type Vector } from './embed.js'

/** The server ranks roughly, so it is asked for this many matches for each hit, and never for few. */
const MATCHES_PER_HIT = 5
const FEWEST_MATCHES = 50
const DEEPER = 4

/** How many matches to ask a server for, each time that a filter has left too few. */
export function* depthsFor(limit: number): Generator<number> {
  for (let count = Math.max(FEWEST_MATCHES, MATCHES_PER_HIT * limit); count < MOST_MATCHES; count *= DEEPER) yield count
  yield MOST_MATCHES
}

export const isOutOfReach = (error: unknown): boolean =>
  error instanceof FactweaveError && ['not_loaded', 'timeout'].includes(error.code)

export interface Question {
  readonly model: string | undefined
  readonly direction: Vector
  /** Loaded messages whose vectors are wanted, however far they are from the query. */
  readonly also: readonly Entry[]
  readonly limit: number
  accepts(found: Findable): boolean
}

/** What the server has said of the messages' vectors. */
export interface Nearest {
  /** How many messages it has compared with the query. */
  readonly compared: number
  /** The records of the loaded messages that it has no vector for, by id. */
  readonly lacking: ReadonlySet<string>
  readonly partial: 'limit' | 'embed' | undefined
}

/**
 * Loads the messages that are closest to the query, with their vectors, and some of those that have no vector yet.
 * Undefined if the replica turns out to hold the whole space.
 */
export async function askNearest(
  replica: Replica,
  { model, direction, also, limit, accepts }: Question,
  wait: WaitOptions,
): Promise<Nearest | undefined> {
  const ids = also.slice(-QUERY_LIMIT).map((entry) => recordOf(entry).id)
  const isAccepted = (id: string) => {
    const record = replica.ledger.get(id)
    const item = record && remarkItem(record)
    return item && accepts(item.found)
  }
  let nearest: Nearest | undefined
  for (const count of depthsFor(limit)) {
    const query = { of: 'near', model, int8: textOfVector(direction), count, also: ids } as const
    const found = await replica.link.ask({ query }, wait)
    if (!found?.near) return undefined
    await fetchRecords(replica, found.ids, wait)
    const { compared, closest, lacking, isWhole } = found.near
    const isShort = found.more && closest.filter(isAccepted).length < limit
    nearest = { compared, lacking: new Set(lacking), partial: isShort ? 'limit' : isWhole ? undefined : 'embed' }
    if (!isShort) break
  }
  return nearest
}
