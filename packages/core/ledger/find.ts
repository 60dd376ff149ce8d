import { isHistory } from '../format/elision.js'
import { recordsNamedBy } from '../format/listing.js'
import { checksumOf, type Found, orderOf, type Query, type ThreadsQuery, type TopicQuery } from '../format/query.js'
import { compareIds, type StoredRecord } from '../format/record.js'
import type { Ledger } from './ledger.js'
import { threadsIn } from './listings.js'

const foundOf = (records: readonly StoredRecord[], count: number): Found => ({
  ids: records.slice(0, count).map(({ id }) => id),
  more: records.length > count,
})

function findInTopic(ledger: Ledger, { types, topic, before = Infinity, count, sums }: TopicQuery): Found {
  const records = [...new Set(types)]
    .flatMap((type) => ledger.records(type, topic))
    .filter((record) => orderOf(record) < before)
    .sort((a, b) => orderOf(b) - orderOf(a) || compareIds(b, a))
  const last = records[count - 1]
  const found = foundOf(records, last ? records.filter((record) => orderOf(record) >= orderOf(last)).length : count)
  return sums ? { ...found, rest: checksumOf(records.slice(found.ids.length)) } : found
}

function findThreads(ledger: Ledger, query: ThreadsQuery): Found {
  const threads = threadsIn(ledger, query)
  const ids = threads.slice(0, query.count).flatMap(({ listing }) => recordsNamedBy(listing))
  return { ids, more: threads.length > query.count }
}

/** Answers from the records that a ledger holds. */
export function findIn(ledger: Ledger, query: Query): Found {
  if (query.of === 'topic') return findInTopic(ledger, query)
  if (query.of === 'threads') return findThreads(ledger, query)
  return foundOf(ledger.inBuckets(query.buckets).filter(isHistory), query.count)
}
