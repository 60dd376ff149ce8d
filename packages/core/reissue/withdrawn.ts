import { FactweaveError } from '../base/errors.js'
import { getOrAdd } from '../base/groups.js'
import { idOf } from '../format/ids.js'
import { type Commit, isWrittenHere, type StoredRecord } from '../format/record.js'
import { isContent } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import type { Applied, Ledger } from '../ledger/ledger.js'
import { EraseOrder } from './order.js'
import { giveUp, type OwnWrites } from './own-writes.js'
import { reissue } from './rescue.js'
import { replacedCheck, saidAfterErasure } from './survivors.js'

interface Taken {
  readonly marker: StoredRecord
  readonly records: StoredRecord[]
  readonly commits: Set<string>
  /** The writes that the server has. It gives those back, unless another erasure has taken them meanwhile. */
  readonly stored: StoredRecord[]
  /** The arrival of the first erasure that took any of them. */
  since: number
  /** It was made before this replica was opened, and may have taken writes that are now known to nobody. */
  isBlind?: boolean
}

const isMarker = ({ type }: StoredRecord) => type === 'erase'

/** A quote as part of its citer's commit. That is another than its own if the citer has since been written again. */
const placedBeside = ({ writer, clock, commit }: StoredRecord, quote: StoredRecord): StoredRecord =>
  Object.create(quote, { writer: { value: writer }, clock: { value: clock }, commit: { value: commit } })

/**
 * The unsent writes that an unsent erasure has taken. If the server refuses that erasure, it cannot give them back,
 * so they are kept until it has answered: in memory only, as an erasure must clear the disk at once.
 */
export class Withdrawn {
  private readonly ledger: Ledger
  private readonly own: OwnWrites
  private readonly byMarker = new Map<StoredRecord, Taken>()

  constructor(ledger: Ledger, own: OwnWrites) {
    this.ledger = ledger
    this.own = own
  }

  get records(): StoredRecord[] {
    return [...this.byMarker.values()].flatMap(({ records }) => records)
  }

  get stored(): StoredRecord[] {
    return [...this.byMarker.values()].flatMap(({ stored }) => stored)
  }

  /** Whether the commit's fate hangs on an erasure that the server has yet to answer. */
  has(commit: string): boolean {
    const all = [commit, ...this.ledger.reissues.ofCommit(commit)]
    return [...this.byMarker.values()].some(({ commits }) => all.some((id) => commits.has(id)))
  }

  /** Call it once the disk has been read, with the commits that are unsent. */
  opened(unsent: readonly Commit[]): void {
    if (!unsent.some(({ records, size }) => records.filter(({ gone }) => !gone).length < size)) return
    for (const marker of unsent.flatMap(({ records }) => records.filter(isMarker))) this.takenBy(marker).isBlind = true
  }

  /** Call it with each change that removes records, after `guardOwnWrites`. */
  applied({ commits, removed, start }: Applied): void {
    const { ledger, own } = this
    for (const taken of [...this.byMarker.values()]) if (taken.marker.gone) this.giveBack(taken)
    const markers = commits.flatMap(({ records }) => records.filter(isMarker)).filter(own.isUnsent)
    for (const record of markers.length ? removed : []) {
      if (record.gone !== 'erased' || record.arrival >= start) continue
      if (!own.isUnsent(record) && !isContent(record)) continue
      if (ledger.reissues.discarded.has(record.commit) || ledger.reissues.ofRecord(record.id).length) continue
      // With none, it was named by id in the marker's commit.
      const [killer = markers[0]] = ledger.markers.killersOf(record)
      if (!killer || !markers.includes(killer)) continue
      if (own.isUnsent(record)) this.keep(killer, record)
      else this.takenBy(killer).stored.push(record)
    }
  }

  /** Call it with the copies of refused records that an erasure has taken. They return as copies if that is refused too. */
  tookCopies(records: readonly StoredRecord[]): void {
    for (const record of records) {
      if (this.ledger.reissues.discarded.has(record.commit)) continue
      const pending = this.ledger.markers.killersOf(record).find(this.own.isUnsent)
      if (pending) this.keep(pending, record)
    }
  }

  /** Call it when no refusal can be on its way. It lets go of what the server has agreed to erase. */
  settled(): void {
    for (const marker of this.byMarker.keys()) if (!this.own.isUnsent(marker)) this.byMarker.delete(marker)
  }

  private takenBy(marker: StoredRecord): Taken {
    return getOrAdd(this.byMarker, marker, () => ({
      marker,
      records: [],
      commits: new Set<string>(),
      stored: [],
      since: marker.arrival,
    }))
  }

  private keep(marker: StoredRecord, record: StoredRecord, since = marker.arrival): void {
    const taken = this.takenBy(marker)
    taken.records.push(record)
    taken.since = Math.min(taken.since, since)
    if (isContent(record)) taken.commits.add(record.commit)
  }

  /** The writes of this replica's that stay gone for an erasure which may have been made before them. */
  private missedAmong(stored: readonly StoredRecord[]): StoredRecord[] {
    const { ledger, own } = this
    const order = new EraseOrder(ledger, stored, Infinity)
    return stored.filter((record) => {
      const killers = ledger.markers.killersOf(record)
      const pending = killers.find(own.isUnsent)
      if (pending) this.takenBy(pending).stored.push(record)
      if (pending || !killers.length || ledger.reissues.ofRecord(record.id).length) return false
      return isWrittenHere(record) && order.mayBeLater(record, killers)
    })
  }

  private giveBack({ marker, records, stored, since, isBlind }: Taken): void {
    const { ledger, own } = this
    this.byMarker.delete(marker)
    // An erasure that came while these were away could not name what they repeat.
    const isInDoubt = ledger.records('erase').some(({ arrival }) => arrival > since)
    const killed = records.filter(ledger.isErased)
    const spared = new Set(
      saidAfterErasure(ledger, new EraseOrder(ledger, records, Infinity), killed, new Set(records)),
    )
    const free = new Set<StoredRecord>()
    const lost = this.missedAmong(stored)
    const refused: StoredRecord[] = []
    for (const record of records) {
      const killers = spared.has(record) ? [] : ledger.markers.killersOf(record)
      const isDead = killers.length > 0 || (isInDoubt && !!record.fields.about?.some(subjects.isDerived))
      // It is judged against those that stand once no erasure that takes it is still to be answered.
      const pending = killers.find(own.isUnsent)
      if (pending) this.keep(pending, record, since)
      else if (!isDead && ledger.refusalOf(record.commit)) refused.push(record)
      else if (!isDead && own.mayReissue(record)) free.add(record)
      else if (isContent(record)) lost.push(record)
    }
    if (refused.length) own.keepRefused?.(refused.filter(({ id }) => !ledger.reissues.ofRecord(id).length))
    const isReplaced = replacedCheck(ledger)
    // A quote cannot stand alone, so what cites it is written again too.
    const wanted = [...free].flatMap((record) => {
      const isQuote = record.type === 'quote'
      const citer = isQuote ? ledger.find(idOf(record.writer, record.clock - 1)) : record
      if (!citer || isReplaced(citer) || ledger.refusalOf(citer.commit)) return []
      if (isQuote) return [citer, placedBeside(citer, record)]
      return record.quote && free.has(record.quote) ? [record, record.quote] : record
    })
    reissue(ledger, [...new Set(wanted)], () => own.writer)
    const news = giveUp(ledger, lost, own.writer)
    if (news) ledger.report(news)
    if (!isBlind) return
    const what = `The refused erasure ${marker.commit} was made before this memory was opened`
    ledger.report(
      new FactweaveError('erased', `${what}, so any unsent writes that it took are gone. Write them again.`),
    )
  }
}
