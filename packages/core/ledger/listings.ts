import { compareText } from '../base/json.js'
import { isArchived, isListed, LISTED_TYPES, type Listing, listWith, placeOf, THREAD_INFO } from '../format/listing.js'
import type { ThreadsQuery } from '../format/query.js'
import type { StoredRecord } from '../format/record.js'
import type { Ledger } from './ledger.js'

export interface PlacedThread {
  readonly id: string
  readonly listing: Listing
  readonly place: string
}

interface Folded {
  readonly info: readonly StoredRecord[] | undefined
  infoCount: number
  datedCount: number
  listed: PlacedThread | undefined
}

/** By the list that dates a thread. A ledger's lists only grow, so each record is read once. */
const folded = new WeakMap<readonly StoredRecord[], Folded>()

/** A thread as the records that a ledger holds show it. It is the same object until that changes. */
export function listedIn(ledger: Ledger, id: string): PlacedThread | undefined {
  const lists = LISTED_TYPES.map((type) => ledger.topics(type).get(id))
  const dated = lists.reduce((last, list) => list ?? last)
  if (!dated) return undefined
  const info = ledger.topics(THREAD_INFO).get(id)
  let fold = folded.get(dated)
  if (!fold || fold.info !== info) {
    fold = { info, infoCount: 0, datedCount: 0, listed: undefined }
    folded.set(dated, fold)
  }
  let listing = fold.listed?.listing
  while (fold.datedCount < dated.length) listing = listWith(listing, dated[fold.datedCount++] as StoredRecord)
  while (info && fold.infoCount < info.length) listing = listWith(listing, info[fold.infoCount++] as StoredRecord)
  if (listing && listing !== fold.listed?.listing) fold.listed = { id, listing, place: placeOf(id, listing) }
  return fold.listed
}

/** All the threads that fit a query, in order, whatever its `count`. */
export function threadsIn(ledger: Ledger, { only, archived, after = '' }: Omit<ThreadsQuery, 'of' | 'count'>) {
  const ids = new Set(only ?? LISTED_TYPES.flatMap((type) => [...ledger.topics(type).keys()]))
  ids.delete('')
  return [...ids]
    .flatMap((id) => listedIn(ledger, id) ?? [])
    .filter(
      ({ listing, place }) =>
        (only || isListed(listing)) && place > after && (archived === undefined || isArchived(listing) === archived),
    )
    .sort((a, b) => compareText(a.place, b.place))
}
