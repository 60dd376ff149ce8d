import { FactweaveError } from '../base/errors.js'
import type { StoredRecord } from '../format/record.js'
import { isContent } from '../format/record-format.js'
import { type Applied, type Ledger, LOCAL } from '../ledger/ledger.js'
import type { Writer } from '../ledger/writer.js'
import { rescue } from './rescue.js'

export interface OwnWrites {
  readonly writer: Writer
  /** Whether this replica may write the record again, if it wrote it. */
  mayReissue(record: StoredRecord): boolean
  /** Whether the record is yet to reach the server. */
  isUnsent(record: StoredRecord): boolean
}

const isWrittenHere = ({ offset }: StoredRecord) => offset.skew !== undefined

/**
 * Call it with each change to a replica's ledger, before anyone else hears of it. Of the replica's own writes that
 * the change took, it writes again those that should survive, and gives up the rest. Returns the news of those.
 */
export function guardOwnWrites(ledger: Ledger, applied: Applied, own: OwnWrites): FactweaveError | undefined {
  const { removed, start, origin } = applied
  if (!removed.length) return undefined
  const { discarded } = ledger.reissues
  // Based on a view from before an erasure that is already here. Its receipt tells the caller.
  const isStillborn = (record: StoredRecord) => origin === LOCAL && record.arrival >= start
  for (const record of removed) if (isStillborn(record) && isContent(record)) discarded.add(record.commit)

  const { lost } = rescue(
    ledger,
    { removed: removed.filter((record) => !isStillborn(record)), start },
    { answersFor: (record) => isWrittenHere(record) && own.mayReissue(record), writerFor: () => own.writer },
  )
  const missed = lost.filter(({ record, mayBeLater }) => own.isUnsent(record) || (isWrittenHere(record) && mayBeLater))
  return giveUp(
    ledger,
    missed.map(({ record }) => record),
  )
}

/** Makes the receipts of the records' commits fail. Returns the news of those that were not given up before. */
export function giveUp(ledger: Ledger, records: readonly StoredRecord[]): FactweaveError | undefined {
  const { discarded } = ledger.reissues
  const { size } = discarded
  for (const { commit } of records) discarded.add(commit)
  if (discarded.size === size) return undefined
  const what = `An erasure made elsewhere removed ${discarded.size - size} commit(s) of this replica's`
  return new FactweaveError('erased', `${what} that were not clearly said after it. Write again what should be kept.`)
}
