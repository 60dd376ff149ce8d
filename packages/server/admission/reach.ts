import {
  bucketOf,
  CHUNK,
  type Commit,
  chunksOf,
  citedAs,
  EraseOrder,
  idOf,
  isChunk,
  isDeletion,
  isFromUser,
  joinRanges,
  type Ledger,
  NEVER_COPIED,
  type Position,
  placesOf,
  positionOf,
  type Range,
  rangesIn,
  rangesOf,
  type StoredRecord,
  type SystemValues,
  subjects,
  subjectsOf,
} from '../../core/index.js'
import type { RoomLedger } from '../room/room-ledger.js'
import type { SpaceReader } from '../store/store-index.js'
import { isLongBefore } from './dating.js'
import { hasChunks, orphansOf } from './files.js'
import { Graves } from './graves.js'
import { Lacks, watched } from './lacks.js'
import type { Planning } from './planning.js'
import type { Rights } from './rights.js'
import { Sieve } from './sieve.js'
import type { Steps } from './steps.js'

/** A limited grant's prune is refused if it names more elided records than this that are not the grant's. */
const MOST_OBJECTIONS = 1_000
/** To look up more messages than this reads most of a space, so it is read once instead. */
const MANY_MESSAGES = 2_000
/** This many records get the benefit of the doubt about their clocks, before any is ruled out by its time. */
const DOUBTED = 200

const kills = (record: StoredRecord) => isDeletion(record) || record.type === 'refusal'
const mayBeCopied = ({ type }: StoredRecord) => !NEVER_COPIED.includes(type)
const isMarker = ({ type }: StoredRecord) => type === 'erase'
const markerIn = (marker: StoredRecord) => marker.value as SystemValues['erase']

/** What follows the prefix, in each subject that has it. */
const after = (prefix: string, named: readonly string[] = []) =>
  named.filter((subject) => subject.startsWith(prefix)).map((subject) => subject.slice(prefix.length))

/**
 * Brings the elided history that one upload reaches before its admission, so that it is decided as on a whole ledger.
 * What merely dies is buried a slice at a time. Only what a decision reads is loaded.
 */
export class Reach {
  readonly ledger: RoomLedger
  /** See `Rules`. */
  readonly examined = new Set<StoredRecord>()
  /** Dead messages with files, beside those that are among the removed. */
  readonly withFiles: StoredRecord[] = []
  private readonly sieve: Sieve | undefined
  private readonly graves: Graves
  private readonly removed: StoredRecord[]
  private readonly markers: StoredRecord[] = []
  private readonly subjects = new Set<string>()
  private readonly threads = new Set<string>()
  private readonly fetched = new Set<string>()

  /** It adds to `removed` the buried records that matter. */
  constructor(ledger: RoomLedger, reader: SpaceReader | undefined, removed: StoredRecord[]) {
    this.ledger = ledger
    this.sieve = reader && ledger.elided ? new Sieve(reader) : undefined
    this.graves = new Graves(ledger, removed)
    this.removed = removed
  }

  get buried(): readonly Range[] {
    return this.graves.all.length ? this.graves.ranges : []
  }

  /** Call it before any commit is checked. */
  *prepare(commits: readonly Commit[], rights: Rights | undefined): Steps<void> {
    if (!this.sieve || !commits.some(({ records }) => records.some(kills))) return
    yield this.loadQuoting(this.sieve)
    if (!rights?.grant.erase || rights.isUnlimited) return
    for (const { records } of commits)
      for (const record of records) if (record.type === 'prune') yield this.examine(this.sieve, record, rights)
  }

  /** Call it just before the ledger takes the commits. */
  expect(commits: readonly Commit[]): void {
    if (!this.sieve) return
    for (const { records } of commits) {
      for (const record of records) {
        if (isMarker(record)) this.markers.push(record)
        else if (kills(record)) this.graves.add(this.ledger.elidedIn(rangesIn(record)), record)
      }
    }
  }

  /** Call it once the ledger has the upload's commits. */
  *sweep(): Steps<void> {
    if (this.sieve && this.markers.length + this.graves.all.length + this.removed.length)
      yield this.sweepWith(this.sieve)
  }

  /** Tries the work out, loading what it lacks, until it lacks nothing. It must change nothing but by `ledger.add`. */
  *decide<T>(work: (ledger: Ledger, isTrial: boolean) => T, planning?: Planning): Steps<T> {
    const { ledger, sieve, subjects, threads } = this
    // Copies are written in this order, so it must not depend on what happened to be loaded.
    const sort = () => this.removed.sort((a, b) => a.arrival - b.arrival)
    sort()
    if (!sieve) return work(ledger, false)
    if (planning) yield planning.begin(ledger, sieve, (records) => this.fill(records))
    const known = { subjects, threads, planning, lacksIn: (range: Range) => this.lacksIn(range) }
    for (; ; sort()) {
      const lacks = new Lacks()
      const result = work(watched(ledger, known, lacks), true)
      if (lacks.isEmpty) return lacks.wouldWrite ? work(watched(ledger, known), false) : result
      yield this.loadRanges(sieve, lacks.ranges)
      yield this.loadSubjects(sieve, lacks.subjects)
      if (planning) yield planning.load(lacks, ledger, sieve, (records) => this.fill(records))
    }
  }

  /** Call it once all that is to be written again has been. */
  orphans(): Steps<Range[]> {
    return orphansOf(this.ledger, this.sieve, this.withFiles.concat(this.removed))
  }

  private readonly isElided = (position: Position) => this.ledger.isElided(position)

  private lacksIn(range: Range): boolean {
    return !this.fetched.has(range.join()) && this.unseenIn(range).length > 0
  }

  private unseenIn([writer, first, length]: Range): Position[] {
    const clocks = Math.min(length, this.ledger.clockOf(writer) - first)
    return Array.from({ length: clocks }, (_, index) => ({ writer, clock: first + index })).filter(
      (position) => this.isElided(position) || this.graves.has(position),
    )
  }

  /** An earlier marker of the upload may take some at once. */
  private fill(records: readonly StoredRecord[]): void {
    for (const record of this.ledger.fill(records)) this.removed.push(record)
  }

  private take(records: readonly StoredRecord[]): void {
    this.graves.takeOut(records.filter(this.graves.has))
    this.fill(records.filter(this.isElided))
  }

  private async loadRanges(sieve: Sieve, ranges: readonly Range[]): Promise<void> {
    for await (const records of sieve.read(rangesOf(ranges.flatMap((range) => this.unseenIn(range)))))
      this.take(records)
    for (const range of ranges) this.fetched.add(range.join())
  }

  /** The living records that have these subjects, and the buried messages that are cited by them. */
  private async loadSubjects(sieve: Sieve, wanted: ReadonlySet<string>): Promise<void> {
    const { ledger, graves } = this
    const cited = new Set(graves.all.length ? after(subjects.message(''), [...wanted]) : [])
    const asked = ledger.elided ? [...wanted] : Array.from(cited, subjects.message)
    const isWanted = (position: Position) => this.isElided(position) || (cited.size > 0 && graves.has(position))
    const all = () => joinRanges(ledger.elidedIn().concat(cited.size ? graves.ranges : []))
    const fits = (record: StoredRecord) =>
      this.isElided(record) ? subjectsOf(record).some((one) => wanted.has(one)) : cited.has(citedAs(record) ?? '')
    for await (const records of sieve.inBuckets(asked.map(bucketOf), isWanted, all)) this.take(records.filter(fits))
    for (const subject of wanted) this.subjects.add(subject)
  }

  /** A quote goes with the record before it, which the ledger must hold to know that. */
  private loadQuoting(sieve: Sieve): Promise<void> {
    const quotes = this.ledger.records('quote').filter(({ fields }) => fields.c?.[0])
    const lacking = quotes.filter(({ writer, clock }) => !this.ledger.get(idOf(writer, clock - 1)))
    return this.loadRanges(
      sieve,
      lacking.map(({ writer, clock }) => [writer, clock - 1, 1]),
    )
  }

  private async examine(sieve: Sieve, prune: StoredRecord, rights: Rights): Promise<void> {
    let count = 0
    for await (const records of sieve.read(this.ledger.elidedIn(rangesIn(prune)))) {
      const foreign = records.filter((record) => rights.objectionTo(record))
      count += foreign.length
      if (count > MOST_OBJECTIONS) return
      this.fill(foreign)
    }
    this.examined.add(prune)
  }

  private async sweepWith(sieve: Sieve): Promise<void> {
    const { ledger, graves, removed } = this
    const order = new EraseOrder(ledger, [], 0)
    let doubted = 0
    const isUnseen = (record: StoredRecord) => {
      const killers = mayBeCopied(record) ? ledger.killersOf(record) : []
      return killers.length > 0 && killers.every((one) => !order.wasSeenBy(one, record))
    }
    const isRecent = (record: StoredRecord) => !ledger.killersOf(record).some((one) => isLongBefore(one, record))
    const mayBeLater = (record: StoredRecord) =>
      !isChunk(record) && isUnseen(record) && (isRecent(record) || ++doubted <= DOUBTED)
    const erased = new Set<string>()
    const noteErased = (records: readonly StoredRecord[]) => {
      graves.takeOut(records.filter(mayBeLater))
      for (const record of records) if (record.type === 'message') erased.add(citedAs(record) ?? '')
    }
    const pruned = new Set<string>()
    const notePruned = ({ type, topic }: StoredRecord) => (type === 'message' || type === CHUNK) && pruned.add(topic)

    const named = graves.ranges
    for await (const records of sieve.read(named)) {
      noteErased(records.filter((record) => graves.causeOf(record) === 'erased'))
      const own = records.filter((record) => graves.causeOf(record) === 'pruned')
      graves.takeOut(own.filter(mayBeLater))
      own.forEach(notePruned)
      this.withFiles.push(...records.filter(hasChunks))
    }
    await this.carryOutMarkers(sieve, noteErased)
    for (const record of removed) if (record.gone === 'pruned') notePruned(record)
    await this.loadResumed(sieve, pruned, named)
    if (!graves.all.length) return
    const doubtful = removed.filter(isUnseen)
    await this.loadRanges(sieve, rangesOf(doubtful.flatMap((record) => [...chunksOf(record)]).map(positionOf)))
    await this.loadRepeated(
      sieve,
      doubtful.filter((record) => !isFromUser(record) && !isChunk(record)),
    )
    if (erased.size) await this.loadEchoed(sieve, erased)
  }

  private async carryOutMarkers(sieve: Sieve, noteErased: (records: readonly StoredRecord[]) => void): Promise<void> {
    const { ledger, graves } = this
    const markers = this.markers.filter(
      (marker) => !marker.gone && (markerIn(marker).all || markerIn(marker).tags.length),
    )
    const [first] = markers
    if (!first) return
    const isClear = markers.some((marker) => markerIn(marker).all)
    // What the writer of a clear held can neither outlive it nor be echoed, so it need not be read.
    if (isClear && markers.length === 1 && !first.fields.was) {
      const held = [...(markerIn(first).seen ?? []), first.id].map(positionOf)
      graves.add(ledger.bury(held.map(({ writer, clock }) => [writer, 0, clock + 1])))
    }
    const buckets = markers.flatMap((marker) => markerIn(marker).tags.map(([bucket]) => bucket))
    const all = () => ledger.elidedIn()
    const buried: Range[] = []
    const reached = isClear
      ? sieve.read(all())
      : sieve.inBuckets([bucketOf(subjects.everything), ...buckets], this.isElided, all)
    for await (const records of reached) {
      const dead = records.filter((record) => ledger.isErased(record) && this.isElided(record))
      for (const range of ledger.bury(rangesOf(dead))) buried.push(range)
      noteErased(dead)
    }
    graves.add(buried)
  }

  /** A pruned thread that has a message left is to be written again, so all that was pruned of it is needed. */
  private async loadResumed(sieve: Sieve, threads: ReadonlySet<string>, pruned: readonly Range[]): Promise<void> {
    const { ledger, graves } = this
    // An erased message may be about to come back.
    const erased = new Set(
      this.removed.flatMap(({ type, gone, topic }) => (type === 'message' && gone === 'erased' ? topic : [])),
    )
    const isHeld = (thread: string) => ledger.records('message', thread).length > 0
    const isLeft = (thread: string) => isHeld(thread) || erased.has(thread)
    for (const thread of threads) {
      this.threads.add(thread)
      if (isHeld(thread) || !ledger.elided) continue
      for await (const message of sieve.messagesOf(thread, this.isElided)) {
        this.fill([message])
        break
      }
    }
    if (![...threads].some(isLeft)) return
    const isCopied = (record: StoredRecord) =>
      mayBeCopied(record) &&
      [record.topic, ...after(subjects.thread(''), record.fields.about)].some((one) => threads.has(one) && isLeft(one))
    for await (const records of sieve.read(pruned)) graves.takeOut(records.filter(isCopied))
  }

  /** What was said after an erasure still goes if it repeats a message that went, or a thread that lost one. */
  private async loadRepeated(sieve: Sieve, doubtful: readonly StoredRecord[]): Promise<void> {
    const { ledger, graves } = this
    const ids = doubtful.flatMap(({ fields }) => after(subjects.message(''), fields.about))
    await this.loadSubjects(sieve, new Set(ids.map(subjects.message)))
    const threads = doubtful.flatMap(({ type, topic, fields }) =>
      after(subjects.thread(''), fields.about).filter((thread) => type !== 'message' || thread !== topic),
    )
    for (const thread of new Set(threads)) {
      for await (const message of sieve.messagesOf(thread, graves.has)) {
        if (graves.causeOf(message) === 'refused' || !ledger.isErased(message)) continue
        graves.takeOut([message])
        break
      }
    }
  }

  /** Takes out the erased messages that a living record names by their bare ids, as it may be their echo. */
  private async loadEchoed(sieve: Sieve, erased: ReadonlySet<string>): Promise<void> {
    const { ledger } = this
    const echoed = new Set<string>()
    const note = (record: StoredRecord) => {
      const { about, ev } = record.fields
      for (const id of after(subjects.message(''), about).concat(ev?.messages ?? []))
        if (erased.has(id) && !placesOf(record, id).length) echoed.add(subjects.message(id))
    }
    const all = () => ledger.elidedIn()
    const isMany = erased.size > MANY_MESSAGES
    const buckets = isMany ? [] : [...erased].flatMap((id) => [subjects.message(id), subjects.citing(id)]).map(bucketOf)
    for (const record of isMany ? ledger.allRecords() : ledger.inBuckets(buckets)) note(record)
    for await (const records of isMany ? sieve.read(all()) : sieve.inBuckets(buckets, this.isElided, all))
      records.forEach(note)
    await this.loadSubjects(sieve, echoed)
  }
}
