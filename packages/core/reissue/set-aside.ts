// A record is set aside when it has left the ledger and may yet return: it was refused, or an erasure took it that the
// server has yet to answer. A reply is dated by its question, and a claim by what it cites, wherever each of them is.

import type { StoredRecord } from '../format/record.js'
import { type Applied, type Ledger, LOCAL } from '../ledger/ledger.js'
import { EraseOrder } from './order.js'
import type { OwnWrites } from './own-writes.js'
import { saidAfterErasure } from './survivors.js'
import type { Withdrawn } from './withdrawn.js'

/**
 * Call it with each change, before anything is dropped for it. Only as a marker arrives is all that it takes at hand, so
 * the records that are set aside are judged then, and keep the verdict. Returns them, if there was such a marker.
 */
export function judgeSetAside(
  ledger: Ledger,
  { commits, removed, start, origin }: Applied,
  withdrawn: Withdrawn,
  { refusals }: OwnWrites,
): StoredRecord[] {
  // An erasure that is made here comes after them all, unless it is a retry.
  const mayBeEarlier = ({ type, fields }: StoredRecord) => type === 'erase' && (origin !== LOCAL || fields.was)
  if (!commits.some(({ records }) => records.some(mayBeEarlier))) return []
  const aside = new Set([
    ...withdrawn.records,
    ...(refusals?.copies.values() ?? []),
    ...removed.filter(({ gone }) => gone === 'refused'),
  ])
  // The server judges those that it holds, so here they only date others.
  const away = [...aside, ...withdrawn.stored]
  const all = aside.size ? away.concat(removed) : []
  const order = new EraseOrder(ledger, all, start)
  const killersOf = (record: StoredRecord) => ledger.markers.killersOf(record).filter((marker) => order.isNew(marker))
  const killed = all.filter((record) => killersOf(record).length)
  for (const record of saidAfterErasure(ledger, order, killed, aside, killersOf))
    if (aside.has(record))
      record.outlives = killersOf(record)
        .map(({ id }) => id)
        .concat(record.outlives ?? [])
  return away
}
