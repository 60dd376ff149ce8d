import {
  awaitFirstSync,
  checkObject,
  checkSpelling,
  compareText,
  FactweaveError,
  fail,
  fetchFound,
  firstIdOf,
  isPlace,
  type Ledger,
  LISTED_TYPES,
  type Listing,
  listWith,
  memoize,
  type PlacedThread,
  placeOf,
  QUERY_LIMIT,
  type Replica,
  replicaOf,
  threadsIn,
  type WaitOptions,
} from '../../core/index.js'
import { messageOf } from '../conversation/nodes.js'
import { MESSAGE } from '../messages/record-types.js'
import type { ListedThread, LoadThreadsOptions, ThreadDetails, ThreadPage } from '../types.js'
import { detailsOf } from './info.js'

export interface PageQuery {
  readonly limit: number
  readonly archived: boolean
  readonly after?: string | undefined
}

export interface Page {
  readonly threads: readonly PlacedThread[]
  readonly hasMore: boolean
  readonly mayBeIncomplete: boolean
}

const MOST_IN_A_PAGE = 1000
/** How many answers that a deletion has overtaken are asked for again. */
const MOST_RETRIES = 3

export function checkPageQuery({ limit = 50, archived = false, after }: LoadThreadsOptions): PageQuery {
  if (!Number.isInteger(limit) || limit < 1 || limit > MOST_IN_A_PAGE)
    fail('invalid_argument', `limit must be a whole number from 1 to ${MOST_IN_A_PAGE}.`)
  if (typeof archived !== 'boolean') fail('invalid_argument', 'archived must be true or false.')
  if (after !== undefined && !isPlace(after)) fail('invalid_argument', 'after must be the `next` of an earlier page.')
  return { limit, archived, after }
}

/** Has the ledger hold the info in force, and the last message, of these threads. */
export async function fetchListings(replica: Replica, ids: readonly string[], options?: WaitOptions): Promise<void> {
  for (let from = 0; from < ids.length; from += QUERY_LIMIT)
    await fetchFound(replica, { of: 'threads', only: ids.slice(from, from + QUERY_LIMIT), count: QUERY_LIMIT }, options)
}

/** The server's places for the threads of an answer. This device's own may differ, by writes that are on their way. */
function placesIn(ledger: Ledger, ids: readonly string[]): Map<string, string> {
  const listings = new Map<string, Listing>()
  for (const record of ids.flatMap((id) => ledger.get(id) ?? []))
    listings.set(record.topic, listWith(listings.get(record.topic), record))
  return new Map(Array.from(listings, ([id, listing]) => [id, placeOf(id, listing)]))
}

/** A page as the records that are held show it. */
export function heldPage({ ledger, link }: Replica, query: PageQuery): Page {
  const all = threadsIn(ledger, query)
  const mayBeIncomplete = !!link.isPartial || !['local', 'connected'].includes(link.status.connection)
  return { threads: all.slice(0, query.limit), hasMore: all.length > query.limit, mayBeIncomplete }
}

/** Fetches until the records that are held give the true page. */
async function fetchPage(replica: Replica, query: PageQuery, options: WaitOptions): Promise<Page> {
  const { ledger } = replica
  const { limit, archived } = query
  const current = new Set<string>()
  for (let { after } = query, retries = 0; ; ) {
    const isCold = !!after || !LISTED_TYPES.some((type) => ledger.topics(type).size)
    const count = Math.min(limit, QUERY_LIMIT)
    const { ids, more } = await fetchFound(replica, { of: 'threads', archived, after, count }, { ...options, isCold })
    // A deletion has overtaken the answer, and what now places those threads may be elided. The next question follows it.
    if (ids.some((id) => !ledger.get(id))) {
      if (retries++ < MOST_RETRIES) continue
      const held = heldPage(replica, query)
      return { ...held, hasMore: held.hasMore || more }
    }
    const places = placesIn(ledger, ids)
    for (const id of places.keys()) current.add(id)
    const end = [...places.values()].sort().pop()
    if (more && !end) return heldPage(replica, query)
    for (;;) {
      const known = threadsIn(ledger, query).filter(({ place }) => !more || place <= (end as string))
      const threads = known.slice(0, limit)
      // One that the server did not name is new here, or else has been unpinned or archived by a record that is elided.
      const doubtful = threads.flatMap(({ id }) => (current.has(id) ? [] : id))
      if (!doubtful.length && more && threads.length < limit) break
      if (!doubtful.length) return { threads, hasMore: more || known.length > limit, mayBeIncomplete: false }
      await fetchListings(replica, doubtful, options)
      for (const id of doubtful) current.add(id)
    }
    after = end
  }
}

/** With no server in reach, it gives what is held. */
export async function loadPage(replica: Replica, query: PageQuery, options: WaitOptions = {}): Promise<Page> {
  replica.assertOpen()
  try {
    if (replica.link.isPartial) return await fetchPage(replica, query, options)
  } catch (error) {
    if (!(error instanceof FactweaveError && (error.code === 'not_loaded' || error.code === 'timeout'))) throw error
  }
  return heldPage(replica, query)
}

const describerOf = /* @__PURE__ */ memoize((ledger: Ledger) =>
  memoize(({ id, listing: { last } }: PlacedThread): ListedThread => {
    const record = ledger.get(last.id)
    const lastMessage = record && messageOf(record)
    return Object.freeze({ id, updatedAt: last.at, ...detailsOf(ledger, id), ...(lastMessage && { lastMessage }) })
  }),
)

/** Each is the same object until its thread changes. */
export const describeThreads = (ledger: Ledger, { threads }: Page): ListedThread[] =>
  threads.map((thread) => describerOf(ledger)(thread))

/** One page of a memory's threads: those that are pinned, and then the most recently updated. */
export async function loadThreads(
  memory: { readonly space: string },
  options: LoadThreadsOptions = {},
): Promise<ThreadPage> {
  const replica = replicaOf(memory)
  const { signal, timeoutMs } = checkObject(options, "loadThreads' options, such as { limit },")
  checkSpelling(options, ['limit', 'after', 'archived', 'timeoutMs'])
  const query = checkPageQuery(options)
  await awaitFirstSync(replica, { signal, timeoutMs })
  const page = await loadPage(replica, query, { signal, timeoutMs })
  const next = page.hasMore ? page.threads[page.threads.length - 1]?.place : undefined
  return { threads: describeThreads(replica.ledger, page), next, mayBeIncomplete: page.mayBeIncomplete }
}

export interface ThreadInfo extends ThreadDetails {
  readonly id: string
  /** On all branches. 0 where the app keeps them. */
  readonly messageCount: number
  /** When its last message was said, or else its last turn prepared. Epoch milliseconds. */
  readonly updatedAt: number
}

/** All the threads of a memory, archived or not, the most recent first. */
export function listThreads(memory: { readonly space: string }): ThreadInfo[] {
  const { ledger, link } = replicaOf(memory)
  if (link.isOnDemand && ledger.elided)
    fail('not_loaded', 'This memory loads its history on demand. Use `await loadThreads(memory)`, not listThreads.')
  return threadsIn(ledger, {})
    .map(({ id, listing }) => ({
      id,
      messageCount: new Set(ledger.records(MESSAGE, id).map(firstIdOf)).size,
      updatedAt: listing.last.at,
      ...detailsOf(ledger, id),
    }))
    .sort((a, b) => b.updatedAt - a.updatedAt || compareText(a.id, b.id))
}
