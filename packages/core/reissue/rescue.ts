import { FactweaveError } from '../base/errors.js'
import type { Commit, StoredRecord } from '../format/record.js'
import { isContent } from '../format/record-format.js'
import { type Applied, type Ledger, LOCAL } from '../ledger/ledger.js'
import type { Writer } from '../ledger/writer.js'
import { Staging } from '../replica/staging.js'
import { EraseOrder } from './order.js'
import { byCommit } from './references.js'
import { stageCopies } from './reissue.js'
import { marksToKeep, ofResumedThreads, replacedCheck, saidAfterErasure } from './survivors.js'

/** Whoever holds a ledger, and writes again what would otherwise be lost from it. */
export interface Rescuer {
  /** Whether it answers for the record. A device does for what it wrote, and a server for all. */
  answersFor(record: StoredRecord): boolean
  writerFor(record: StoredRecord): Writer
}

/** Writes the records again, commit by commit. One whose copy would be over a limit is left out. */
export function reissue(ledger: Ledger, records: readonly StoredRecord[], writerFor: Rescuer['writerFor']): Commit[] {
  return byCommit(records).flatMap((own) => {
    const first = own[0] as StoredRecord
    const writer = writerFor(first)
    const staging = new Staging(writer, { ledger, sees: () => true }, first.recordedAt)
    stageCopies(ledger, staging, own)
    try {
      return staging.records.length ? ledger.add(writer.finish(staging.records), LOCAL).commits : []
    } catch (error) {
      if (error instanceof FactweaveError && error.code === 'limit_exceeded') return []
      throw error
    }
  })
}

export interface Rescue {
  /** The copies, which are in the ledger by now. */
  readonly commits: Commit[]
  /** What a prune took of threads that had been resumed. */
  readonly resumed: readonly StoredRecord[]
  /** What an erasure took for good, though whoever erased had not seen it. */
  readonly lost: { readonly record: StoredRecord; readonly mayBeLater: boolean }[]
}

/**
 * Call it at once with what a change removed. It writes again what that change was not meant to take. Those records may
 * answer or cite some that are set `aside`.
 */
export function rescue(
  ledger: Ledger,
  { removed, start }: Pick<Applied, 'removed' | 'start'>,
  by: Rescuer,
  aside: readonly StoredRecord[] = [],
): Rescue {
  const order = new EraseOrder(ledger, aside.concat(removed), start)
  // What an erasure named by id, it took knowingly.
  const erased = removed.filter((record) => record.gone === 'erased' && ledger.isErased(record))
  const pruned = removed.filter(({ gone }) => gone === 'pruned')
  const isReplaced = replacedCheck(ledger)
  const isCopyOf = (record: StoredRecord, copy = record) =>
    copy.type === record.type && copy.topic === record.topic && copy.key === record.key
  // A copy that has left the ledger again was taken on its own account.
  const hasCopy = (record: StoredRecord) =>
    ledger.reissues.ofRecord(record.id).some((id) => isCopyOf(record, ledger.get(id)))
  const needsCopy = (record: StoredRecord) => !hasCopy(record) && !isReplaced(record)
  // A quote follows the record that cites it.
  const select = (records: StoredRecord[], test: (record: StoredRecord) => boolean) =>
    records.filter((record, index) => test(record.type === 'quote' ? (records[index - 1] as StoredRecord) : record))

  const isWanted = (record: StoredRecord) => by.answersFor(record) && needsCopy(record)
  // A prune and an erasure may arrive together. What both took comes back only if neither was meant to take it.
  const spared = saidAfterErasure(ledger, order, erased.concat(pruned.filter(ledger.isErased)))
  const later = select(spared, ({ gone }) => gone !== 'pruned')
  const survivors = select(later, isWanted)
  const resumed = select(ofResumedThreads(ledger, pruned, spared, by.answersFor), needsCopy)
  const commits = reissue(
    ledger,
    survivors.concat(resumed, marksToKeep(ledger, order, erased, later).filter(isWanted)),
    by.writerFor,
  )

  const lost = erased.filter(isContent).flatMap((record) => {
    const killers = ledger.markers.killersOf(record)
    if (!needsCopy(record) || killers.some((marker) => order.wasSeenBy(marker, record))) return []
    return { record, mayBeLater: order.mayBeLater(record) }
  })
  return { commits, resumed, lost }
}
