// Losses of a replica's own writes that it cannot examine or undo, and so only reports.
import { FactweaveError, quote } from '../base/errors.js'
import { rangesIn } from '../format/commits.js'
import { idOf, type Position, positionOf } from '../format/ids.js'
import { isWrittenHere, type StoredRecord } from '../format/record.js'
import { isContent, type Range, SERVER_ACTOR } from '../format/record-format.js'
import type { Applied, Ledger } from '../ledger/ledger.js'
import { EraseOrder } from './order.js'
import { linksIn } from './references.js'

const isIn = (ranges: readonly Range[], at: Position) =>
  ranges.some(([writer, from, length]) => writer === at.writer && at.clock >= from && at.clock < from + length)

const prunesIn = ({ commits }: Applied) =>
  commits.flatMap(({ records }) => records.filter(({ type }) => type === 'prune'))

/** The server prunes content only if that reaches it as tombstones, from a replica whose deletion it did not accept. */
const isVouching = (prune: StoredRecord) => prune.author.actor === SERVER_ACTOR

/** Tells of each thread that was saved from a prune which also took what came before it, and was not held here. */
export function reportCutShort(ledger: Ledger, applied: Applied, resumed: readonly StoredRecord[]): void {
  if (!resumed.length) return
  const held = new Set(applied.removed.map(({ id }) => id))
  const prunes = prunesIn(applied)
  const ranges = prunes.flatMap(rangesIn)
  const cause = prunes.every(isVouching) ? 'A refused deletion' : 'A prune'
  const isLost = (id: string) => !held.has(id) && !ledger.find(id) && isIn(ranges, positionOf(id))
  for (const thread of new Set(resumed.flatMap((record) => (linksIn(record, 'up').some(isLost) ? record.topic : [])))) {
    const what = `${cause} took the thread ${quote(thread)} while it was resumed here. What this replica held is written again`
    ledger.report(new FactweaveError('missing_records', `${what}, but not its earlier messages.`))
  }
}

/** The writes that reached the server only as tombstones, by way of a replica that had erased them. */
export function arrivedDead(ledger: Ledger, applied: Applied): StoredRecord[] {
  const ranges = prunesIn(applied).filter(isVouching).flatMap(rangesIn)
  const isOwn = (record: StoredRecord) => record.gone === 'pruned' && isContent(record) && isWrittenHere(record)
  return applied.removed.filter(
    (record) => isOwn(record) && isIn(ranges, record) && !ledger.reissues.ofRecord(record.id).length,
  )
}

/** Tells of writes that an erasure took unseen while they were unloaded. Which of the two was first is not known here. */
export function reportUnloaded(ledger: Ledger, { loaded }: Applied): void {
  const isOwn = (writer: number) => ledger.within([writer, 0, 1]).some(isWrittenHere)
  const dead = loaded.filter(({ writer, records }) => !records.length && isOwn(writer))
  if (!dead.length) return
  const order = new EraseOrder(ledger, [], Infinity)
  const markers = ledger.records('erase').filter((marker) => !isOwn(marker.writer))
  const named = ['prune', 'refusal'].flatMap((type) => ledger.recordsOf(type)).flatMap(rangesIn)
  const isMissed = (at: Position) =>
    markers.some((marker) => marker.arrival > ledger.arrivalOf(at) && !order.hadSeen(marker, at)) &&
    !isIn(named, at) &&
    !ledger.reissues.ofRecord(idOf(at.writer, at.clock)).length
  if (!dead.some(({ writer, clock, size }) => isMissed({ writer, clock: clock + size - 1 }))) return
  const what = 'An erasure made elsewhere removed history that this replica wrote and had unloaded'
  ledger.report(
    new FactweaveError('erased', `${what}. It had not seen all of that, so some may have been said after it.`),
  )
}
