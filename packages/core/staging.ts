import { EraseMarkers } from './erase-markers.js'
import { fail } from './errors.js'
import { pushTo } from './groups.js'
import { frontierOf } from './ids.js'
import type { StoredRecord } from './record.js'
import type { Fields } from './record-format.js'
import type { Snapshot } from './snapshot.js'
import { subjects } from './subjects.js'
import type { Writer } from './writer.js'

/** The records of a commit that is still being written. Nothing outside sees them. */
export class Staging {
  readonly records: StoredRecord[] = []
  /** Keys on which a retraction had to leave claims standing. */
  readonly outranked: string[] = []
  /** An earlier commit that made a write here needless. Its id is the receipt, if nothing else is written. */
  repeats: string | undefined
  isOpen = true
  readonly now: number
  private readonly writer: Writer
  private readonly basis: Snapshot
  private readonly byScope = new Map<string, Map<string, StoredRecord[]>>()
  private readonly cells = new Map<string, StoredRecord[]>()
  private markers: EraseMarkers | undefined

  constructor(writer: Writer, basis: Snapshot, now: number) {
    this.writer = writer
    this.basis = basis
    this.now = now
  }

  /** Staged claims by key. */
  claimsIn(scope: string): Map<string, StoredRecord[]> {
    const claims = this.byScope.get(scope) ?? new Map<string, StoredRecord[]>()
    this.byScope.set(scope, claims)
    return claims
  }

  /** Staged claims on one member of a set, or on any other key. */
  cell(scope: string, key: string, member: string): readonly StoredRecord[] {
    const claims = this.byScope.get(scope)?.get(key)
    return (claims && member ? this.cells.get(subjects.key(key, scope) + member) : claims) ?? []
  }

  /** Makes the next record, without staging it. */
  draft(fields: Fields): StoredRecord {
    if (!this.isOpen) fail('invalid_argument', 'This commit has ended. Write inside its function, and without await.')
    if (fields.session === this.writer.author.session) fields.session = undefined
    return this.writer.draft(this.basis.replica.ledger, this.records.length, fields)
  }

  push(record: StoredRecord): StoredRecord {
    const { markers } = this.basis.replica.ledger
    const seen = markers.matching(record).filter((marker) => this.basis.sees(marker))
    if (this.markers) seen.push(...this.markers.matching(record))
    if (seen.length) record.fields.saw = frontierOf(seen)
    this.records.push(record)
    if (record.type === 'claim') {
      const { key, topic, member } = record
      pushTo(this.claimsIn(topic), key, record)
      if (member) pushTo(this.cells, subjects.key(key, topic) + member, record)
    } else if (record.type === 'erase') {
      this.markers ??= new EraseMarkers()
      this.markers.add(record)
    }
    this.splitQuote(record)
    return record
  }

  /** A message's words go in a record of their own, so that erasing the message takes them and leaves the fact. */
  private splitQuote({ fields }: StoredRecord): void {
    const { messages, quote } = fields.ev ?? {}
    if (!messages?.length || quote === undefined) return
    fields.ev = Object.freeze({ messages })
    this.push(this.draft({ f: fields.f, t: 'quote', v: quote, at: this.now, about: messages.map(subjects.message) }))
  }
}
