import { fail, quote } from '../base/errors.js'
import { pushTo } from '../base/groups.js'
import { limits } from '../base/limits.js'
import { checkName, frontierOf } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import type { Fields } from '../format/record-format.js'
import { subjects, withdraws } from '../format/subjects.js'
import {
  type Citation,
  citedAs,
  erasersOf,
  mayMeanElided,
  subjectsPlacing,
  subjectsRepeating,
  threadsMeant,
} from '../ledger/citations.js'
import { EraseMarkers } from '../ledger/erase-markers.js'
import type { Ledger } from '../ledger/ledger.js'
import { RecordIndex } from '../ledger/record-index.js'
import type { Writer } from '../ledger/writer.js'
import { CROWDED, dropHeads, firstIndexOf } from '../schema/cells.js'
import type { Rewriter, Rule } from '../schema/declaration.js'
import { HeadIndex } from '../schema/head-index.js'
import { type Split, splitHeads } from '../schema/replacement.js'
import type { ClaimOptions } from './types.js'

const NO_CLAIMS = new Map<string, readonly StoredRecord[]>()
const cellName = (scope: string, key: string, member: string) => `${key.length}${subjects.key(key, scope)}${member}`

/** No record is under 32 bytes, so more could never be stored. Few writes can stage that many: a set's retraction has one for each member. */
const MOST_RECORDS = limits.commitBytes / 32

/** How many claims a commit may go over again: this many, and more for each record that it stages. */
const FREE_STEPS = 10_000_000
const STEPS_PER_RECORD = 200

const NO_ERASERS: StoredRecord[][] = []

/**
 * Whether it is inferred from erased messages alone, by an erasure that takes such records. It is then written as if
 * its writer had seen no marker, and fares as it would have had it come a moment sooner.
 */
function isGuessFromErased(record: StoredRecord, erasers: readonly StoredRecord[][], markers: EraseMarkers): boolean {
  if (!erasers.length || record.rank > 0 || withdraws(record)) return false
  return erasers.every((own) => own.length && markers.matching(record).some((marker) => own.includes(marker)))
}

/** What the commit's writer had read. */
interface Basis {
  readonly ledger: Ledger
  sees(record: StoredRecord): boolean
}

/** The records of a commit that is still being written. Nothing outside sees them. */
export class Staging {
  readonly records: StoredRecord[] = []
  /** Keys on which a write lost, or a retraction had to leave claims standing. */
  outranked: Set<string> | undefined
  /** The ids of claims for another time than now that replace all that they meet, so none can outrank them. */
  unrivalled: Set<string> | undefined
  /** An earlier commit that made a write here needless. Its id is the receipt, if nothing else is written. */
  repeats: string | undefined
  isOpen = true
  readonly now: number
  readonly writer: Writer
  private readonly basis: Basis
  private index:
    | { count: number; claims: RecordIndex; cells: Map<string, StoredRecord[]>; replaced: Set<string> }
    | undefined
  /** The cells that have taken in the heads that the writer read. */
  private joined: Set<readonly StoredRecord[]> | undefined
  private crowds: Map<readonly StoredRecord[], HeadIndex> | undefined
  private steps = 0
  private rewrites: Map<string, { rewriter: Rewriter; unfollowed: StoredRecord[] }> | undefined
  private markers: EraseMarkers | undefined
  /** Claims as the schema reads them, where that is not as they are stored. */
  private readings: Map<StoredRecord, StoredRecord> | undefined
  /** The last message staged. */
  private message: StoredRecord | undefined

  constructor(writer: Writer, basis: Basis, now: number) {
    this.writer = writer
    this.basis = basis
    this.now = now
  }

  noteOutranked(key: string): void {
    this.outranked = (this.outranked ?? new Set<string>()).add(key)
  }

  /** Staged claims by key. */
  claimsIn(scope: string): ReadonlyMap<string, readonly StoredRecord[]> {
    return this.indexed()?.claims.scopes.get(scope) ?? NO_CLAIMS
  }

  /** Whether a claim is staged on this member of a set, or on any other key. */
  touches(scope: string, key: string, member: string): boolean {
    return !!this.indexed()?.cells.has(cellName(scope, key, member))
  }

  /** Of the heads that the writer read in a cell, and the claims staged on it, those that no staged claim replaces. */
  heads(scope: string, key: string, member: string, read: () => readonly StoredRecord[]): readonly StoredRecord[] {
    const index = this.indexed()
    if (!index) return read()
    const name = cellName(scope, key, member)
    const staged = index.cells.get(name)
    if (!staged) return read()
    this.joined ??= new Set()
    if (this.joined.has(staged)) return staged
    const cell = [...read().filter(({ id }) => !index.replaced.has(id)), ...staged]
    index.cells.set(name, cell)
    this.joined.add(cell)
    return cell
  }

  /** Splits what `heads` returned. A crowded cell gets an index once the commit comes back to it. */
  split(claim: StoredRecord, heads: readonly StoredRecord[], rule: Rule, force?: boolean): Split {
    let index = this.crowds?.get(heads)
    if (!index && heads.length > CROWDED && this.joined?.has(heads)) {
      index = new HeadIndex(heads, rule, this.now)
      this.crowds = (this.crowds ?? new Map()).set(heads, index)
    }
    return index?.split(claim, force, () => this.spend(claim.key, 1)) ?? splitHeads(claim, heads, rule, force)
  }

  /** Some mixes of writes must each go over all before them. A commit of thousands is refused, or it would hold the process. */
  spend(key: string, steps: number): void {
    this.steps += steps
    if (this.steps > FREE_STEPS + STEPS_PER_RECORD * this.records.length)
      fail('limit_exceeded', `The commit has too many writes to ${quote(key)} that overlap in time; split it.`)
  }

  /** The rewriter that last wrote a key, brought up to date. Undefined once any other claim is staged on the key. */
  rewriterOf(scope: string, key: string): Rewriter | undefined {
    const name = cellName(scope, key, '')
    const last = this.rewrites?.get(name)
    if (!last?.unfollowed.length || last.rewriter.follow(last.unfollowed.splice(0))) return last?.rewriter
    this.rewrites?.delete(name)
    return undefined
  }

  /** The rewriter follows its claims only when it is next needed, which in most commits is never. */
  keepRewriter(scope: string, key: string, rewriter: Rewriter, unfollowed: StoredRecord[]): void {
    this.rewrites ??= new Map()
    this.rewrites.set(cellName(scope, key, ''), { rewriter, unfollowed })
  }

  /** Built only when a write looks back, which a commit of one never does. */
  private indexed(): Staging['index'] {
    if (!this.records.length) return undefined
    this.index ??= { count: 0, claims: new RecordIndex(), cells: new Map(), replaced: new Set() }
    const { claims, cells, replaced } = this.index
    for (const stored of this.records.slice(this.index.count)) {
      const record = this.readings?.get(stored) ?? stored
      if (record.type !== 'claim') continue
      claims.add(record)
      const name = cellName(record.topic, record.key, record.member)
      if (record.replaces.length && !record.hasWindow) {
        for (const id of record.replaces) replaced.add(id)
        const cell = cells.get(name)
        if (cell) dropHeads(cell, firstIndexOf(cell, record.replaces), ({ id }) => replaced.has(id))
      }
      pushTo(cells, name, record)
      this.crowds?.get(cells.get(name) as StoredRecord[])?.add(record)
    }
    this.index.count = this.records.length
    return this.index
  }

  /** Makes the next record, without staging it. */
  draft(fields: Fields): StoredRecord {
    if (!this.isOpen) fail('invalid_argument', 'This commit has ended. Write inside its function, and without await.')
    if (fields.session === this.writer.author.session) fields.session = undefined
    return this.writer.draft(this.basis.ledger, this.records.length, fields)
  }

  push(record: StoredRecord, read = record): StoredRecord {
    if (this.records.length >= MOST_RECORDS)
      fail('limit_exceeded', `The commit is over ${limits.commitBytes} bytes; split it.`)
    if (read !== record) this.readings = (this.readings ?? new Map()).set(record, read)
    this.rewrites?.delete(cellName(read.topic, read.key, ''))
    const cited = this.placeEvidence(record)
    const erasers = record.fields.was || !cited.length ? NO_ERASERS : cited.map((one) => this.erasersOf(one))
    if (this.markers || !this.basis.ledger.markers.isEmpty) this.noteMarkersSeen(record, erasers)
    // The size is not known yet, but the index already tells which commit the record is in.
    const index = this.records.push(record) - 1
    if (index) record.fields.c = read.fields.c = [index, index + 1]
    if (record.type === 'erase') {
      this.markers ??= new EraseMarkers()
      this.markers.add(record)
    }
    if (record.type === 'message') this.message = record
    if (cited.length) this.splitQuote(record, cited, erasers)
    return record
  }

  private noteMarkersSeen(record: StoredRecord, erasers: readonly StoredRecord[][]): void {
    const { markers } = this.basis.ledger
    const isSeen = (marker: StoredRecord) => this.basis.sees(marker)
    // A summary or a derivation that was under way. Any marker that its writer had not seen now matches it.
    if (record.fields.about && markers.repeatsTaken(record, isSeen))
      record.fields.about = [...record.fields.about, subjects.everything]
    let seen = markers.latestFor(record)
    if (!seen.every(isSeen)) seen = markers.matching(record).filter(isSeen)
    if (this.markers) seen.push(...this.markers.latestFor(record))
    if (seen.length && !isGuessFromErased(record, erasers, markers)) record.fields.saw = frontierOf(seen)
  }

  private erasersOf(cited: Citation): StoredRecord[] {
    const markers = erasersOf(this.basis.ledger, cited)
    return markers.length && this.records.some((staged) => citedAs(staged) === cited.id) ? [] : markers
  }

  /** Writes into `about` which threads the cited messages are in. A marker must find the record without them. */
  private placeEvidence(record: StoredRecord): Citation[] {
    const { fields } = record
    if (!fields.ev) return []
    const { thread, ...evidence } = fields.ev as NonNullable<ClaimOptions['evidence']>
    if (thread !== undefined) {
      checkName(thread, 'The thread of evidence')
      fields.ev = Object.freeze(evidence)
    }
    const { message, basis } = this
    const threadsOf = (id: string) => {
      if (message && citedAs(message) === id) return [message.topic]
      if (thread !== undefined) return [thread]
      // Left without a place, it is placed when it is erased, by whoever has the history.
      const isInDoubt = mayMeanElided(basis.ledger, record, id, message?.topic)
      return isInDoubt ? [] : threadsMeant(basis.ledger, record, id, message?.topic)
    }
    const cited = (evidence.messages ?? []).map((id) => ({ id, threads: threadsOf(id) }))
    const placing = subjectsPlacing(record, cited)
    if (placing.length) fields.about = [...new Set([...(fields.about ?? []), ...placing])]
    return cited
  }

  /** A message's words go in a record of their own, so that erasing the message takes them and leaves the fact. */
  private splitQuote({ fields }: StoredRecord, cited: readonly Citation[], erasers: readonly StoredRecord[][]): void {
    if (fields.ev?.quote === undefined) return
    const { messages, quote } = fields.ev
    fields.ev = Object.freeze({ messages })
    if (erasers.some(({ length }) => length)) return
    this.push(this.draft({ f: fields.f, t: 'quote', v: quote, at: this.now, about: subjectsRepeating(cited) }))
  }
}
