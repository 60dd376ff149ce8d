import { fetchFound, fetchRecords, orderOf, QUERY_LIMIT, type Replica, type WaitOptions } from '../../core/index.js'
import { entryOf, piecesNamedBy } from '../journal/entry.js'
import { pieceOf } from '../journal/pieces.js'
import { fetchListings } from '../list/pages.js'
import { JOURNAL, MESSAGE, SUMMARY } from '../messages/record-types.js'

/** Has the ledger hold what a turn in the thread needs. Rejects with `not_loaded` if no server is in reach. */
export async function fetchTail(replica: Replica, topic: string, options: WaitOptions = {}): Promise<void> {
  const { ledger } = replica
  await fetchListings(replica, [topic], options)
  for (const types of [[MESSAGE, JOURNAL], [SUMMARY]]) {
    for (let before: number | undefined; ; ) {
      const { ids, more } = await fetchFound(
        replica,
        { of: 'topic', topic, types, before, count: QUERY_LIMIT },
        options,
      )
      if (!more) break
      before = Math.min(...ids.flatMap((id) => ledger.get(id) ?? []).map(orderOf))
    }
  }
  const seen = new Set<string>()
  let ids = ledger
    .records(JOURNAL, topic)
    .flatMap((record) => entryOf(record) ?? [])
    .flatMap(piecesNamedBy)
  while (ids.length) {
    for (const id of ids) seen.add(id)
    await fetchRecords(replica, ids, options)
    const pieces = ids.flatMap((id) => ledger.get(id) ?? []).map(pieceOf)
    ids = [...new Set(pieces.filter(Array.isArray).flat())].filter((id) => !seen.has(id))
  }
}
