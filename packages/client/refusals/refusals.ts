import {
  type Applied,
  CHUNK,
  commitOf,
  EraseOrder,
  FactweaveError,
  failureOf,
  giveUp,
  idOf,
  isChunk,
  isContent,
  type Ledger,
  offsetOf,
  positionOf,
  type SpaceStorage,
  StoredRecord,
  type SystemValues,
  saidAfterErasure,
} from '../../core/index.js'
import { changeNote } from '../disk/notes.js'

/** Characters of refused records that a device keeps. The note is written whole at each refusal. */
const KEPT_LENGTH = 4_000_000

interface StoredRefusals {
  /** JSON has null for an infinite bound. */
  records: [
    id: string,
    body: string,
    offset?: { low: number | null; high: number | null; skew?: number | undefined },
    outlives?: readonly string[] | undefined,
  ][]
  /** Refused erasures and prunes whose victims are yet to be fetched again. */
  owed: string[]
}

export const oldestFirst = (records: Iterable<StoredRecord>): StoredRecord[] =>
  [...records].sort((a, b) => a.recordedAt - b.recordedAt || a.clock - b.clock)

/** The app did not write it, so its refusal is no news. The unsent records that it took stay gone. */
const isUnasked = ({ type, value }: StoredRecord) => type === 'prune' && !!(value as SystemValues['prune']).echoes

/** What a refusal leaves to do on a device. All of it is noted on the disk before the refusal itself is. */
export class Refusals {
  /** Refused records, by id. */
  readonly copies = new Map<string, StoredRecord>()
  /** Commits whose refused erasure or prune this device had already carried out, and names given to `reviveFor`. */
  readonly toRevive = new Set<string>()
  /** Whether the note is behind. */
  isDirty = true
  private readonly ledger: Ledger
  private readonly onErased: (copies: readonly StoredRecord[]) => void
  /** Copies that the note is yet to get. Any other that it lacks was dismissed by another tab. */
  private readonly unnoted = new Set<string>()
  /** A row that still holds a refused record brings it back at each read. Only the first time is news. */
  private readonly met = new Set<string>()
  private readonly dismissed = new Set<string>()
  private readonly revived = new Set<string>()
  /** What these took is back in memory, and not yet on the disk. */
  readonly revivedUnsaved: string[] = []

  constructor(ledger: Ledger, onErased: Refusals['onErased']) {
    this.ledger = ledger
    this.onErased = onErased
  }

  applied({ commits, removed }: Applied): void {
    if (!removed.length && !this.ledger.records('erase').length) return
    const refused = removed.filter(({ gone, id }) => gone === 'refused' && !this.met.has(id))
    for (const record of refused) {
      if (record.type === 'erase' || record.type === 'prune') this.toRevive.add(record.commit)
      this.met.add(record.id)
      if (isUnasked(record)) continue
      this.copies.set(record.id, record)
      this.unnoted.add(record.id)
    }
    // The server took these, and prunes them now that it has refused their message. A retry needs them.
    for (const { commit, topic } of refused.filter(({ type }) => type === 'message')) {
      for (const chunk of [...removed, ...this.ledger.records(CHUNK, topic)]) {
        if (!isChunk(chunk) || commitOf(chunk) !== commit) continue
        this.copies.set(chunk.id, chunk)
        this.unnoted.add(chunk.id)
      }
    }
    if (refused.length || commits.some(({ records }) => records.some((record) => record.type === 'erase'))) {
      this.sift()
      this.isDirty = true
    }
    this.tell(refused.filter((record) => !isUnasked(record) && !isChunk(record)))
    if (refused.length) this.trim()
  }

  /** Keeps what a refused erasure had taken. A record that it took before that record's own refusal came is news. */
  restore(records: readonly StoredRecord[]): void {
    const { copies } = this
    for (const record of oldestFirst(records)) {
      if (record.type === 'quote' && !copies.has(idOf(record.writer, record.clock - 1))) continue
      for (const one of record.quote ? [record, record.quote] : [record]) {
        copies.set(one.id, one)
        this.unnoted.add(one.id)
      }
    }
    this.sift()
    this.isDirty = true
    this.tell(records.filter(({ gone }) => gone === 'erased'))
    this.trim()
  }

  /** Has the space fetched again, for a deletion that was lost rather than refused. */
  reviveFor(name: string): void {
    this.toRevive.add(name)
    this.isDirty = true
  }

  markRevived(commits: readonly string[]): void {
    for (const commit of commits) if (this.toRevive.delete(commit)) this.revivedUnsaved.push(commit)
  }

  /** The log on the disk now holds what these commits had destroyed. */
  revivalsSaved(count: number): void {
    for (const commit of this.revivedUnsaved.splice(0, count)) this.revived.add(commit)
    this.isDirty ||= count > 0
  }

  /** Drops the copies that are erased, and those of a dismissed commit. */
  drop(commit: string): void {
    this.dismissed.add(commit)
    this.sift()
    this.isDirty = true
  }

  /** Makes the note and this object agree. */
  async save(storage: SpaceStorage): Promise<void> {
    let noted: string[] = []
    this.isDirty = false
    try {
      await changeNote<StoredRefusals>(storage, 'refused', ({ records = [], owed = [] }) => {
        const held = new Map(this.copies)
        for (const id of held.keys()) if (!this.unnoted.has(id)) this.copies.delete(id)
        for (const [id, body, offset, outlives] of records) {
          const { writer, clock } = positionOf(id)
          const record = new StoredRecord(writer, clock, JSON.parse(body), body)
          if (offset) record.offset = offsetOf(offset.low ?? -Infinity, offset.high ?? Infinity, offset.skew)
          record.outlives = held.get(id)?.outlives ?? outlives
          this.copies.set(id, record)
        }
        this.sift()
        this.trim()
        for (const id of this.unnoted) if (!this.copies.has(id)) this.unnoted.delete(id)
        noted = [...this.unnoted]
        for (const commit of owed)
          if (!this.revived.has(commit) && !this.revivedUnsaved.includes(commit)) this.toRevive.add(commit)
        if (!records.length && !owed.length && !this.copies.size && !this.toRevive.size && !this.revivedUnsaved.length)
          return
        return {
          records: Array.from(this.copies, ([id, { body, offset, outlives }]) => [id, body, offset, outlives]),
          owed: [...this.toRevive, ...this.revivedUnsaved],
        }
      })
    } catch (error) {
      this.isDirty = true
      throw error
    }
    for (const id of noted) this.unnoted.delete(id)
  }

  private tell(refused: readonly StoredRecord[]): void {
    for (const commit of new Set(refused.map(({ commit }) => commit))) {
      const error = failureOf(this.ledger, commit)
      if (error) this.ledger.report(error)
    }
  }

  /** Drops the oldest commits that are over the limit. The newest stays, whatever its size. */
  private trim(): void {
    let excess = -KEPT_LENGTH
    for (const { body } of this.copies.values()) excess += body.length
    if (excess <= 0) return
    const records = oldestFirst(this.copies.values())
    const newest = commitOf(records[records.length - 1] as StoredRecord)
    const before = this.dismissed.size
    for (const record of records) {
      const [{ id, body }, commit] = [record, commitOf(record)]
      if (excess > 0 && commit !== newest) this.dismissed.add(commit)
      if (this.dismissed.has(commit) && this.copies.delete(id)) excess -= body.length
    }
    const count = this.dismissed.size - before
    if (!count) return
    const message = `Copies of refused writes are over ${KEPT_LENGTH} characters, so the oldest ${count} went.`
    this.ledger.report(new FactweaveError('limit_exceeded', `${message} Retry or dismiss them sooner.`))
  }

  /** An erasure takes a copy as it would the record, unless that was said after it. */
  private sift(): void {
    const { ledger, copies } = this
    for (const record of copies.values()) {
      if (this.dismissed.has(commitOf(record))) copies.delete(record.id)
      const quoting = record.type === 'quote' ? copies.get(idOf(record.writer, record.clock - 1)) : undefined
      if (quoting?.fields.ev) quoting.quote = record
    }
    const killed = [...copies.values()].filter(ledger.isErased)
    const order = new EraseOrder(ledger, copies.values(), Infinity)
    const spared = new Set(saidAfterErasure(ledger, order, killed))
    const taken = killed.filter((record) => !spared.has(record))
    for (const record of taken) {
      copies.delete(record.id)
      if (record.quote) copies.delete(record.quote.id)
    }
    const missed = taken.filter((record) => isContent(record) && order.mayBeLater(record))
    const news = giveUp(ledger, missed)
    this.onErased(taken)
    if (news) ledger.report(news)
  }
}
