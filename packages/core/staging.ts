import { EraseMarkers } from './erase-markers.js'
import { fail } from './errors.js'
import { pushTo } from './groups.js'
import { frontierOf } from './ids.js'
import type { StoredRecord } from './record.js'
import type { Fields } from './record-format.js'
import { RecordIndex } from './record-index.js'
import type { Snapshot } from './snapshot.js'
import { subjects } from './subjects.js'
import type { Writer } from './writer.js'

const NO_CLAIMS = new Map<string, readonly StoredRecord[]>()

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
  private index: { count: number; claims: RecordIndex; members: Map<string, StoredRecord[]> } | undefined
  private markers: EraseMarkers | undefined

  constructor(writer: Writer, basis: Snapshot, now: number) {
    this.writer = writer
    this.basis = basis
    this.now = now
  }

  /** Staged claims by key. */
  claimsIn(scope: string): ReadonlyMap<string, readonly StoredRecord[]> {
    return this.indexed()?.claims.keys(scope) ?? NO_CLAIMS
  }

  /** Staged claims on one member of a set, or on any other key. */
  cell(scope: string, key: string, member: string): readonly StoredRecord[] {
    const claims = this.claimsIn(scope).get(key)
    return (claims && member ? this.index?.members.get(subjects.key(key, scope) + member) : claims) ?? []
  }

  /** Built only when a write looks back, which a commit of one never does. */
  private indexed(): Staging['index'] {
    if (!this.records.length) return undefined
    this.index ??= { count: 0, claims: new RecordIndex(), members: new Map() }
    for (const record of this.records.slice(this.index.count)) {
      this.index.claims.add(record)
      const { key, topic, member } = record
      if (member) pushTo(this.index.members, subjects.key(key, topic) + member, record)
    }
    this.index.count = this.records.length
    return this.index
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
    if (record.type === 'erase') {
      this.markers ??= new EraseMarkers()
      this.markers.add(record)
    }
    this.splitQuote(record)
    return record
  }

  /** A message's words go in a record of their own, so that erasing the message takes them and leaves the fact. */
  private splitQuote({ fields }: StoredRecord): void {
    if (!fields.ev) return
    const { messages, quote } = fields.ev
    if (!messages?.length || quote === undefined) return
    fields.ev = Object.freeze({ messages })
    this.push(this.draft({ f: fields.f, t: 'quote', v: quote, at: this.now, about: messages.map(subjects.message) }))
  }
}
