import type { WaitOptions } from '../base/wait.js'
import { rangesOf } from '../format/commits.js'
import { positionOf } from '../format/ids.js'
import { type Found, QUERY_LIMIT, type Query } from '../format/query.js'
import type { Range } from '../format/record-format.js'
import { findIn } from '../ledger/find.js'
import type { Replica } from './replica.js'

/** Resolves once none of these clocks is elided. Rejects with `not_loaded` if one is, and no server is in reach. */
export async function fetchRanges(replica: Replica, ranges: readonly Range[], options?: WaitOptions): Promise<void> {
  const { ledger, link } = replica
  // A server may send only the first part of a large request.
  for (let left = ledger.elidedIn(ranges); left.length; left = ledger.elidedIn(left))
    await link.ask({ ranges: left.slice(0, QUERY_LIMIT) }, options)
}

export const fetchRecords = (replica: Replica, ids: readonly string[], options?: WaitOptions): Promise<void> =>
  fetchRanges(replica, rangesOf(ids.map(positionOf)), options)

/**
 * Finds history records wherever they are, and has the ledger hold them. With `isCold` it is taken to hold none of
 * them yet, which saves a round trip. Rejects with `not_loaded` if it takes a server, and none is in reach.
 */
export async function fetchFound(
  replica: Replica,
  query: Query,
  options: WaitOptions & { isCold?: boolean } = {},
): Promise<Found> {
  const { ledger, link } = replica
  const found = link.isPartial ? await link.ask({ query, withRecords: options.isCold }, options) : undefined
  if (!found) return findIn(ledger, query)
  await fetchRecords(replica, found.ids, options)
  return found
}
