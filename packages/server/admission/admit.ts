import { setImmediate } from 'node:timers/promises'
import {
  type Commit,
  decodeUpdate,
  echoesOf,
  FactweaveError,
  type Fields,
  groupCommits,
  guardsHold,
  idOf,
  isDeletion,
  isUnfinished,
  parseRuns,
  positionOf,
  prunesOfEchoes,
  pushTo,
  RANGES_PER_PRUNE,
  type Random,
  type Range,
  refusalFields,
  restOfErasure,
  restOfPlain,
  type Schema,
  type StoredRecord,
  type Writer,
} from '../../core/index.js'
import type { Limits } from '../limits.js'
import type { RoomLedger } from '../room/room-ledger.js'
import type { SpaceReader } from '../store/store-index.js'
import { type Authorship, authorshipOf, bindingsIn } from './authorship.js'
import { isBaselineDue, nextBaseline } from './baselines.js'
import { dateOnArrival, type SessionStart } from './dating.js'
import { lateClaimsIn } from './erased-members.js'
import { fenceOf } from './fence.js'
import { hasChunks, objectionToFiles } from './files.js'
import { rescueStored } from './late-markers.js'
import { type Objection, objectionTo } from './objections.js'
import { Planning } from './planning.js'
import { excessOf, quotaError, type Sizes } from './quota.js'
import { Reach } from './reach.js'
import type { Rights } from './rights.js'
import type { Steps } from './steps.js'
import { prunesFor } from './tombstones.js'

export interface Upload {
  readonly update: Uint8Array
  readonly rights: Rights | undefined
  /** Writers of this sender that were left out before. Their later pieces are left out too, and are no gap. */
  readonly leftOut: Set<number>
  /**
   * From an in-process peer, which checks the quota itself: the commits whose guards decide their fate. Any other
   * guard was checked when it was first stored, and to check it again after a restore would undo a confirmed write.
   */
  readonly swaps?: ReadonlySet<string>
  readonly start?: SessionStart | undefined
}

export interface Space extends Sizes {
  readonly ledger: RoomLedger
  /** Reads what the ledger has elided. */
  readonly reader: SpaceReader | undefined
  /** Signs refusals and bindings. */
  readonly writer: Writer
  readonly schema: Schema | undefined
  readonly limits: Limits
  readonly now: number
  readonly random: Random
  readonly isHealing: boolean
  /** Stands in for the reader's `revoked` where there is none. */
  isRevoked(lease: string): boolean
}

/** What an upload did to the ledger. */
export interface Admitted {
  /** Every writer that it named. */
  readonly writers: number[]
  readonly accepted: Commit[]
  /** The server's own records, the tombstones of what it refused, and what it wrote again. */
  readonly issued: Commit[]
  readonly removed: StoredRecord[]
  /** Elided clocks that died. Few of their records are in `removed`. */
  buried: readonly Range[]
  readonly refusals: { readonly commit: string; readonly code: string }[]
  leftOut: number
  /** Some of what was left out may be let in later. */
  isDeferred: boolean
}

/** The upload changed nothing. */
export interface Rejected {
  readonly reason: 'malformed' | 'gap' | 'quota'
  readonly error: FactweaveError
}

interface Inspected {
  readonly writers: number[]
  readonly ready: Commit[]
}

const PLAIN_PER_MARKER = 1_000
const STALE: Objection = { code: 'stale_read', message: 'A key has changed since it was read. Read it again.' }

function inspect(space: Space, upload: Upload): Inspected | Rejected {
  const { ledger, limits } = space
  const runs = decodeUpdate(upload.update)
  const { ready, waiting } = groupCommits(parseRuns(runs, ledger.clockOf), ledger.clockOf)
  if (waiting.some(({ writer }) => !upload.leftOut.has(writer))) {
    const error = new FactweaveError('missing_records', 'The update does not follow on from what the server holds.')
    return { reason: 'gap', error }
  }
  // A refusal can never be erased, so a grant whose every write is refused must not be able to fill the space.
  if (upload.rights?.grant.readOnly && ready.length && excessOf(space, limits, 0.5) > 0)
    return { reason: 'quota', error: new FactweaveError('limit_exceeded', 'The grant is read-only. Stop writing.') }
  const excess = excessOf(space, limits) + upload.update.length
  if (excess > 0 && ready.length && !upload.swaps) {
    // The way to make room must stay open. What its writer had queued before it gets in too, but only so far.
    const records = ready.flatMap((commit) => (commit.clock ? commit.records : []))
    const mayDelete = upload.rights?.grant.erase ?? !upload.rights
    const fits = excess <= limits.messageBytes || records.every(isDeletion)
    if (!mayDelete || !fits || !records.some(isDeletion)) return { reason: 'quota', error: quotaError(space, limits) }
  }
  return { writers: runs.map((run) => run.writer), ready }
}

/** Applies the commits of one upload, writer by writer. */
class Admission {
  readonly result: Admitted
  readonly reach: Reach
  private readonly space: Space
  private readonly rights: Rights | undefined
  private readonly ready: readonly Commit[]
  private readonly plannings: Planning[] = []
  private readonly swaps: Upload['swaps']

  constructor(space: Space, { rights, swaps }: Upload, { writers, ready }: Inspected) {
    this.ready = ready
    this.space = space
    this.rights = rights
    this.swaps = swaps
    this.result = {
      writers,
      accepted: [],
      issued: [],
      removed: [],
      buried: [],
      refusals: [],
      leftOut: 0,
      isDeferred: false,
    }
    this.reach = new Reach(space.ledger, space.reader, this.result.removed)
  }

  /** Returns the commits that it left out, and whether they only have to wait. */
  *take(commits: Commit[], authorship: Authorship): Steps<{ rest: Commit[]; waits: boolean } | undefined> {
    if (authorship === 'foreign' || authorship === 'disputed')
      return { rest: commits, waits: authorship === 'disputed' }
    const { ledger, schema, limits } = this.space
    const { rights } = this
    const rules = { rights, schema, recordBytes: limits.recordBytes, examined: this.reach.examined }
    const fence = yield* fenceOf(this.space, commits)
    if (authorship === 'unbound')
      this.issue([], { t: 'binding', v: { writer: (commits[0] as Commit).writer, actor: rights?.grant.actor ?? '' } })

    for (const [index, commit] of commits.entries()) {
      const isChecked = commit.clock > 0 && authorship !== 'server'
      const objection = isChecked ? objectionTo(ledger, commit.records, rules) : undefined
      // A relay's own limits must never cost another actor a record.
      const hasTombstones = commit.records.length < commit.size
      if (authorship === 'relayed' && (objection?.code === 'forbidden' || (hasTombstones && !rights?.erasesAnything)))
        return { rest: commits.slice(index), waits: false }
      if (!objection && this.looksAhead(commit)) return { rest: commits.slice(index), waits: true }
      const isStale = this.swaps?.has(idOf(commit.writer, commit.clock)) && !guardsHold(ledger, commit)
      const refusal = objection ?? (isStale ? STALE : (fence(commit) ?? objectionToFiles(ledger, commit.records)))
      if (refusal) {
        this.issue([{ ...commit, records: [] }], refusalFields(commit, refusal.code, refusal.message))
        this.reach.withFiles.push(...commit.records.filter(hasChunks))
        this.result.refusals.push({ commit: idOf(commit.writer, commit.clock), code: refusal.code })
      } else if (isUnfinished(commit) && (!rights || rights.erasesAnything)) yield* this.complete(commit)
      else this.add([commit], this.result.accepted)
    }
    return undefined
  }

  /** Call it once every writer has been taken. */
  vouchForTombstones(): void {
    if (!this.rights || this.rights.erasesAnything) return
    for (const v of prunesFor(this.space.ledger, this.result.accepted)) this.issue([], { t: 'prune', v })
  }

  /** Call it last, with the ledger's size before the upload. */
  *eraseEchoes(start: number): Steps<void> {
    const { removed } = this.result
    const echoes = yield* this.reach.decide((ledger) => echoesOf(ledger, { removed, start }))
    for (const fields of prunesOfEchoes(echoes)) this.issue([], fields)
  }

  eraseLateMembers(): void {
    const { accepted, issued } = this.result
    for (const { records, rest } of lateClaimsIn(this.space, accepted.concat(issued))) {
      this.add(rest, issued)
      for (const fields of prunesOfEchoes(records.map((record) => ({ record, killers: [] })))) this.issue([], fields)
    }
  }

  *pruneOrphans(): Steps<void> {
    const ranges = yield* this.reach.orphans()
    while (ranges.length) this.issue([], { t: 'prune', v: { ranges: ranges.splice(0, RANGES_PER_PRUNE) } })
  }

  /** Call it once all is decided. These markers kill nothing that is here, and would slow every step before. */
  *namePlainMessages(): Steps<void> {
    const { ledger, writer, now } = this.space
    for (const { first, plain } of this.plannings) {
      for (let left = [...plain]; left.length; yield setImmediate())
        for (const commits of restOfPlain(ledger, first, left.splice(-PLAIN_PER_MARKER))(writer, now))
          this.add(commits, this.result.issued)
    }
  }

  addBaselines(): void {
    while (isBaselineDue(this.space.ledger)) this.issue([], nextBaseline(this.space.ledger))
  }

  /** A record that claims to have seen markers yet to be written would outlive every later erasure. */
  private looksAhead({ writer, clock, size, records }: Commit): boolean {
    if (!this.rights || this.rights.erasesAnything) return false
    const isPast = (id: string) => {
      const seen = positionOf(id)
      return seen.clock < (seen.writer === writer ? clock + size : this.space.ledger.clockOf(seen.writer))
    }
    return records.some(({ fields }) => fields.saw?.every(isPast) === false)
  }

  private *complete(commit: Commit): Steps<void> {
    const { writer, now } = this.space
    const planning = new Planning(commit, this.ready)
    const rest = yield* this.reach.decide((ledger) => restOfErasure(ledger, commit), planning)
    this.plannings.push(planning)
    this.add([commit], this.result.accepted)
    for (const commits of rest?.(writer, now) ?? []) this.add(commits, this.result.issued)
  }

  private issue(tombstones: Commit[], fields: Omit<Fields, 'f' | 'at'>): void {
    const { ledger, writer, now } = this.space
    this.add([...tombstones, ...writer.write(ledger, now, [fields])], this.result.issued)
  }

  private add(commits: Commit[], list: Commit[]): void {
    this.reach.expect(commits)
    for (const record of this.space.ledger.add(commits).removed) this.result.removed.push(record)
    list.push(...commits)
  }
}

/** Checks an upload, and applies what may be applied. A rejected one changes nothing. */
export function* admit(space: Space, upload: Upload): Steps<Admitted | Rejected> {
  let inspected: ReturnType<typeof inspect>
  try {
    inspected = inspect(space, upload)
  } catch (error) {
    if (error instanceof FactweaveError) return { reason: 'malformed', error }
    throw error
  }
  if ('reason' in inspected) return inspected

  const { rights, leftOut } = upload
  const { start } = space.ledger.cursor()
  dateOnArrival(inspected.ready, space.now, upload.start)
  const admission = new Admission(space, upload, inspected)
  const { result, reach } = admission
  yield* reach.prepare(inspected.ready, rights)
  const claimant = { rights, isHealing: space.isHealing, bindings: bindingsIn(inspected.ready) }
  const take = (commits: Commit[]) =>
    admission.take(commits, authorshipOf(space.ledger, commits[0] as Commit, claimant))
  const byWriter = new Map<number, Commit[]>()
  for (const commit of inspected.ready) pushTo(byWriter, commit.writer, commit)

  const firsts = []
  for (const commits of byWriter.values()) firsts.push(yield* take(commits))
  for (const first of firsts) {
    // What it waited for may have come later in the same upload.
    const left = first?.waits ? yield* take(first.rest) : first
    if (!left) continue
    leftOut.add((left.rest[0] as Commit).writer)
    result.leftOut += left.rest.length
    result.isDeferred ||= left.waits
  }
  admission.vouchForTombstones()
  yield* reach.sweep()
  const { accepted, removed } = result
  for (const commit of yield* rescueStored(reach, { accepted, removed, start }, space.random))
    result.issued.push(commit)
  admission.eraseLateMembers()
  if (result.removed.length) yield* admission.eraseEchoes(start)
  if (result.removed.length || reach.withFiles.length) yield* admission.pruneOrphans()
  result.buried = reach.buried
  yield* admission.namePlainMessages()
  admission.addBaselines()
  return result
}
