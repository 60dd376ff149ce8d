import { fail } from '../base/errors.js'
import type { WaitOptions } from '../base/wait.js'
import { rangesOf } from '../format/commits.js'
import { positionOf } from '../format/ids.js'
import { type Found, QUERY_LIMIT, type Query } from '../format/query.js'
import type { Range } from '../format/record-format.js'
import { findIn } from '../ledger/find.js'
import type { Ledger } from '../ledger/ledger.js'
import type { SyncLink } from './sync-link.js'

/** A replica, or as much of one as fetching needs. */
export interface Fetcher {
  readonly ledger: Ledger
  readonly link: Pick<SyncLink, 'ask' | 'isPartial'>
}

const clocksIn = (ranges: readonly Range[]) => ranges.reduce((sum, range) => sum + range[2], 0)

/** For when a server has answered with none of the clocks that it was asked for. */
export const failLost = (): never =>
  fail(
    'missing_records',
    'A restore of the server has lost that part of the history. A device that holds it brings it back.',
  )

/** Resolves once none of these clocks is elided. Rejects with `not_loaded` if one is, and no server is in reach. */
export async function fetchRanges(replica: Fetcher, ranges: readonly Range[], options?: WaitOptions): Promise<void> {
  const { ledger, link } = replica
  // A server may send only the first part of a large request.
  for (let left = ledger.elidedIn(ranges); left.length; ) {
    await link.ask({ ranges: left.slice(0, QUERY_LIMIT) }, options)
    const asked = clocksIn(left)
    left = ledger.elidedIn(left)
    if (clocksIn(left) === asked) failLost()
  }
}

export const fetchRecords = (replica: Fetcher, ids: readonly string[], options?: WaitOptions): Promise<void> =>
  fetchRanges(replica, rangesOf(ids.map(positionOf)), options)

type FindOptions = WaitOptions & { isCold?: boolean }

/** Has the server find history records, and the ledger hold them. Undefined if the ledger holds the whole space. */
export async function fetchFromServer(
  replica: Fetcher,
  query: Query,
  options: FindOptions,
): Promise<Found | undefined> {
  const { link } = replica
  const found = link.isPartial ? await link.ask({ query, withRecords: options.isCold }, options) : undefined
  if (found) await fetchRecords(replica, found.ids, options)
  return found
}

/**
 * Finds history records wherever they are, and has the ledger hold them. With `isCold` it is taken to hold none of
 * them yet, which saves a round trip. Rejects with `not_loaded` if it takes a server, and none is in reach.
 */
export async function fetchFound(replica: Fetcher, query: Query, options: FindOptions = {}): Promise<Found> {
  return (await fetchFromServer(replica, query, options)) ?? findIn(replica.ledger, query)
}
