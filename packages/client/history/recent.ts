import {
  type Fetcher,
  fetchFromServer,
  fetchRecords,
  namedBy,
  orderOf,
  type StoredRecord,
  type WaitOptions,
} from '../../core/index.js'
import { sizeOf } from './budget.js'
import type { Policy } from './policy.js'

const PAGE = 200
/** More than a model's context holds, so a tail of this size has all that a turn needs. */
const TAIL_BYTES = 1024 * 1024
/** The rest of the budget is for what the user opens. */
const SHARE = 0.25

const PATIENT: WaitOptions = { timeoutMs: Number.POSITIVE_INFINITY }

/** Fetches what the records name, and what those name. Returns it all, less what is `known`. */
async function withNamed(fetcher: Fetcher, first: readonly string[], known: Set<string>): Promise<StoredRecord[]> {
  const all: StoredRecord[] = []
  for (let ids = first; ids.length; ) {
    const fresh = ids.filter((id) => !known.has(id) && known.add(id))
    await fetchRecords(fetcher, fresh, PATIENT)
    const records = fresh.flatMap((id) => fetcher.ledger.get(id) ?? [])
    for (const record of records) all.push(record)
    ids = records.flatMap(namedBy)
  }
  return all
}

/** Fetches the ends of the most recent threads, the most recent first, within their share of the budget. */
export async function fetchRecent(fetcher: Fetcher, { threads, bytes }: Policy): Promise<void> {
  const listed = await fetchFromServer(fetcher, { of: 'threads', archived: false, count: threads }, PATIENT)
  const known = new Set<string>()
  let room = bytes * SHARE
  for (const topic of new Set(listed?.ids.flatMap((id) => fetcher.ledger.get(id)?.topic ?? []))) {
    let before: number | undefined
    for (let tail = 0, more = true; more && tail < TAIL_BYTES && room > 0; ) {
      const query = { of: 'topic', topic, types: ['message', 'journal'], before, count: PAGE } as const
      const page = await fetchFromServer(fetcher, query, PATIENT)
      if (!page) return
      const nodes = page.ids.flatMap((id) => fetcher.ledger.get(id) ?? [])
      tail += sizeOf(nodes)
      room -= sizeOf(await withNamed(fetcher, page.ids, known))
      more = page.more && nodes.length > 0
      before = nodes.reduce((least, node) => Math.min(least, orderOf(node)), Infinity)
    }
  }
}
