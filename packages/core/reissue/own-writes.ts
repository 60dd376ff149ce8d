import { FactweaveError } from '../base/errors.js'
import { idOf } from '../format/ids.js'
import { offsetOf } from '../format/offset.js'
import { isWrittenHere, type StoredRecord } from '../format/record.js'
import { isContent, RECORD_FORMAT } from '../format/record-format.js'
import { type Applied, type Ledger, LOCAL } from '../ledger/ledger.js'
import type { Writer } from '../ledger/writer.js'
import { Staging } from '../replica/staging.js'
import { type Echo, echoesOf, prunesOfEchoes } from './echoes.js'
import { arrivedDead, reportCutShort, reportUnloaded } from './losses.js'
import { EraseOrder } from './order.js'
import { rescue } from './rescue.js'

export interface OwnWrites {
  readonly writer: Writer
  /** Whether this replica may write the record again, if it wrote it. */
  mayReissue(record: StoredRecord): boolean
  /** Whether the record is yet to reach the server. */
  isUnsent(record: StoredRecord): boolean
  /** The refused records that it keeps for a retry. */
  readonly refusals?: { readonly copies: ReadonlyMap<string, StoredRecord> }
  /** Takes back refused records, now that the erasure which took them has been refused too. */
  keepRefused?(records: readonly StoredRecord[]): void
  /** Set where no server erases the echoes among the records that it holds. */
  readonly isAlone?: boolean
}

/** Marks the record as written here, if the other was. */
function adopt(record: StoredRecord | undefined, other: StoredRecord | undefined): void {
  if (record && other && isWrittenHere(other) && !isWrittenHere(record))
    record.offset = offsetOf(record.offset.low, record.offset.high, other.offset.skew)
}

const latest = (time: number, { recordedAt }: StoredRecord) => Math.max(time, recordedAt)

/**
 * Call it with each change to a replica's ledger, before anyone else hears of it. Of the replica's own writes that
 * the change took, it writes again those that should survive, and gives up and reports the rest.
 */
export function guardOwnWrites(ledger: Ledger, applied: Applied, own: OwnWrites, aside: readonly StoredRecord[]): void {
  const { removed, revived, start, origin } = applied
  // What the server gives back, or what was fetched again, has lost the sign that it was written here. Its writer's
  // first record has not.
  for (const record of revived.concat(removed)) adopt(record, ledger.get(idOf(record.writer, 0)))
  reportUnloaded(ledger, applied)
  if (!removed.length) return
  // Based on a view from before an erasure that is already here. Its receipt tells the caller.
  const isErasedAsWritten = (record: StoredRecord) => origin === LOCAL && record.arrival >= start
  giveUp(ledger, removed.filter(isErasedAsWritten).filter(isContent), own.writer)

  // The server may have been first with a copy. It is this replica's write all the same.
  for (const record of removed) for (const copy of ledger.reissues.ofRecord(record.id)) adopt(ledger.get(copy), record)
  const { lost, resumed } = rescue(
    ledger,
    { removed: removed.filter((record) => !isErasedAsWritten(record)), start },
    { answersFor: (record) => isWrittenHere(record) && own.mayReissue(record), writerFor: () => own.writer },
    aside,
  )
  const missed = lost.filter(({ record, mayBeLater }) => own.isUnsent(record) || (isWrittenHere(record) && mayBeLater))
  const news = giveUp(
    ledger,
    missed.map(({ record }) => record).concat(eraseEchoes(ledger, applied, own), arrivedDead(ledger, applied)),
    own.writer,
  )
  if (news) ledger.report(news)
  reportCutShort(ledger, applied, resumed)
}

/** Erases those that the server cannot. Returns the writes among them, and among the server's, that their writer would miss. */
function eraseEchoes(ledger: Ledger, applied: Applied, own: OwnWrites): StoredRecord[] {
  const echoes = echoesOf(ledger, applied).filter(({ record }) => own.isAlone || own.isUnsent(record))
  const markers = applied.commits.flatMap(({ records }) => records.filter(({ type }) => type === 'erase'))
  const at = echoes.flatMap(({ record, killers }) => [record, ...killers]).reduce(latest, 0)
  for (const fields of prunesOfEchoes(echoes)) ledger.add(own.writer.write(ledger, at, [fields]), LOCAL)
  const order = new EraseOrder(ledger, [], applied.start)
  const byId = applied.removed.filter((record) => record.gone === 'erased' && !ledger.isErased(record))
  const isMissed = ({ record, killers }: Echo) =>
    isContent(record) && isWrittenHere(record) && order.mayBeLater(record, killers)
  return echoes
    .filter((echo) => isMissed(echo) || (isContent(echo.record) && own.isUnsent(echo.record)))
    .concat(markers.length ? byId.map((record) => ({ record, killers: markers })).filter(isMissed) : [])
    .map(({ record }) => record)
}

/** Keeps a record that gives commits up within the size of a record. */
const COMMITS_PER_RECORD = 10_000

/**
 * Makes the receipts of the records' commits fail, and with a `writer` on every replica. Returns the news of those
 * that were not given up before.
 */
export function giveUp(ledger: Ledger, records: readonly StoredRecord[], writer?: Writer): FactweaveError | undefined {
  const { discarded } = ledger.reissues
  const commitsOf = (some: readonly StoredRecord[]) =>
    [...new Set(some.map(({ commit }) => commit))].filter((commit) => !discarded.has(commit))
  // It may also hold unsent what another device wrote, and only that one can tell whether it survives.
  const [commits, own] = [commitsOf(records), commitsOf(records.filter(isWrittenHere))]
  for (const commit of commits) discarded.add(commit)
  for (let from = 0; writer && from < own.length; from += COMMITS_PER_RECORD) {
    // Every release lets any writer store a guard, and acts on none but its own.
    const staging = new Staging(writer, { ledger, sees: () => true }, records[0]?.recordedAt ?? 0)
    const wasIn = own.slice(from, from + COMMITS_PER_RECORD)
    staging.push(staging.draft({ f: RECORD_FORMAT, t: 'guard', at: staging.now, wasIn }))
    ledger.add(writer.finish(staging.records), LOCAL)
  }
  if (!commits.length) return undefined
  const what = `An erasure made elsewhere removed ${commits.length} commit(s) of this replica's`
  return new FactweaveError('erased', `${what} that were not clearly said after it. Write again what should be kept.`)
}
