import { checkObject } from '../base/arguments.js'
import { fail, quote } from '../base/errors.js'
import { sameJson } from '../base/json.js'
import { toMillis } from '../base/time.js'
import { type Unsubscribe, type WaitOptions, waitUntil } from '../base/wait.js'
import { commitOf } from '../format/chunks.js'
import { checkName, EMPTY_COMMIT } from '../format/ids.js'
import type { Commit, StoredRecord } from '../format/record.js'
import { parseVersion } from '../format/version.js'
import { type Applied, LOCAL } from '../ledger/ledger.js'
import type { Writer } from '../ledger/writer.js'
import type { Schema } from '../schema/declaration.js'
import { type CommitOptions, Draft } from './draft.js'
import { guardKeys } from './guards.js'
import { KeySpace, type KeySpaceOptions } from './key-space.js'
import { boundIn, Pin } from './pin.js'
import type { Attend } from './presence.js'
import { checkWriteOptions } from './provenance.js'
import { Staging } from './staging.js'
import type { SyncLink } from './sync-link.js'
import type { Change, PinOptions, Receipt } from './types.js'

export interface ReplicaOptions extends KeySpaceOptions {
  writer: Writer
  link: SyncLink
  now?: (() => number) | undefined
  /** Has the server check `ifUnchanged` again, which makes it a compare-and-swap. */
  guarded?: boolean | undefined
  /** Set under a grant. Throws unless that allows a commit which this replica's writer did not make. */
  vet?: ((commit: Commit) => void) | undefined
  /** Set for a memory in a server's process, which has no socket to carry its presence. */
  attend?: Attend | undefined
}

export const DEFAULT_WAIT_MS = 10_000

/** A schema's reading of a ledger, and one writer's way into it. Every feature is a module over this. */
export class Replica extends KeySpace<ReplicaOptions> {
  readonly writer: Writer
  readonly link: SyncLink

  constructor(options: ReplicaOptions) {
    super(options)
    this.writer = options.writer
    this.link = options.link
  }

  /** The same space, writer and link, with keys of its own. */
  scoped(scope: string, schema: Schema): Replica {
    return new Replica({ ...this.options, scope: checkName(scope, 'A scope'), schema })
  }

  now(): number {
    return toMillis((this.options.now ?? Date.now)(), 'now()')
  }

  pin(options: PinOptions = {}): Pin {
    checkObject(options, 'The argument of pin()')
    const knownAt = options.knownAt === undefined ? undefined : toMillis(options.knownAt, 'knownAt')
    const asOf = options.asOf === undefined ? (knownAt ?? this.now()) : toMillis(options.asOf, 'asOf')
    const { size, tombstones } = this.ledger
    // What was removed after `knownAt` may have been part of what was known. Which tombstones those are is not recorded.
    const hasLost =
      knownAt !== undefined &&
      ['erase', 'prune'].some((type) => this.ledger.records(type).some(({ recordedAt }) => recordedAt > knownAt))
    return new Pin(this, { size, tombstones: hasLost ? 0 : tombstones, asOf, knownAt })
  }

  /** A view of this replica at another view or a version. Throws `missing_records` rather than wait. */
  reopen(view: { readonly version: string } | string): Pin {
    if (view instanceof Pin && view.replica.ledger === this.ledger) {
      return view.replica === this ? view : new Pin(this, view.bound)
    }
    const bound = boundIn(this.ledger, parseVersion(typeof view === 'string' ? view : view?.version))
    if (!bound) {
      fail('missing_records', 'That view has records that this replica lacks. Await memory.at(version) first.')
    }
    return new Pin(this, bound)
  }

  async at(version: string, options?: WaitOptions): Promise<Pin> {
    const parsed = parseVersion(version)
    return new Pin(this, await this.waitFor("the version's records", () => boundIn(this.ledger, parsed), options))
  }

  /** Tries `check` at every change of records or status, for 10 s by default, until the memory closes. */
  waitFor<T>(what: string, check: () => T | undefined, options: WaitOptions = {}): Promise<T> {
    const subscribe = (wake: () => void) => {
      const stops = [this.ledger.subscribe(wake), this.link.onStatus(wake)]
      return () => {
        for (const stop of stops) stop()
      }
    }
    const checkOpen = () => check() ?? this.assertOpen()
    return waitUntil(what, checkOpen, subscribe, {
      signal: options.signal,
      timeoutMs: options.timeoutMs ?? DEFAULT_WAIT_MS,
    })
  }

  /** The declared keys of this scope that gained or lost a claim. */
  keysIn({ commits, removed, revived }: Applied): string[] {
    const keys = this.keysOf([removed, revived, ...commits.map((commit) => commit.records)].flat())
    return [...keys].filter((key) => this.schema.declarationOf(key)).sort()
  }

  subscribe(listener: (change: Change) => void): Unsubscribe {
    return this.ledger.subscribe((applied) => {
      const keys = this.keysIn(applied)
      if (keys.length) listener({ keys, local: applied.origin === LOCAL })
    })
  }

  assertOpen(): undefined {
    if (this.link.isClosed ?? this.link.status.connection === 'closed')
      fail('closed', 'This memory is closed. Open it again with openMemory.')
  }

  commit(write: (draft: Draft) => unknown, options: CommitOptions = {}): Receipt {
    const { ledger, writer } = this
    this.assertOpen()
    if (ledger.isWriting) fail('invalid_argument', 'Inside commit(), write through the transaction, not the memory.')
    const { ifUnchanged = false } = checkWriteOptions(options)
    if (typeof write !== 'function')
      fail('invalid_argument', 'commit() takes a function that writes through its transaction.')
    if (typeof ifUnchanged !== 'boolean' && !Array.isArray(ifUnchanged))
      fail('invalid_argument', 'ifUnchanged must be true, or a list of keys.')
    const current = this.pin()
    const basis = options.basedOn === undefined ? current : this.reopen(options.basedOn)
    const staging = new Staging(writer, basis, current.asOf)
    const { records } = staging
    ledger.isWriting = true
    try {
      const draft = new Draft(basis, staging, options)
      const result = write(draft)
      if (result instanceof Promise) {
        // Its later writes throw into this promise, and the error below already says why.
        result.catch(() => {})
        fail('invalid_argument', 'commit() takes a synchronous function. Await first, then commit with basedOn.')
      }
      if (ifUnchanged && (records.length || !staging.repeats || !options.idempotencyKey)) {
        const keys = ifUnchanged === true ? new Set(draft.writtenKeys) : ifUnchanged
        guardKeys(draft, keys, !!this.options.guarded)
      }
      if (this.schema.invariants.length && records.length)
        checkInvariants(current, new Draft(current, staging, options))
    } finally {
      staging.isOpen = false
      ledger.isWriting = false
    }
    if (!records.length) {
      const { repeats = EMPTY_COMMIT } = staging
      return this.receipt(repeats, options.idempotencyKey ? this.outrankedIn(repeats, current.asOf) : [])
    }
    ledger.add(writer.finish(records), LOCAL)
    records.forEach((stored) => {
      if (!this.owns(stored)) return
      const record = this.read(stored)
      const isSettled = staging.outranked?.has(record.key) || (!record.gone && staging.unrivalled?.has(record.id))
      if (!isSettled && this.isOutranked(record, current.asOf)) staging.noteOutranked(record.key)
    })
    return this.receipt(commitOf(records[0] as StoredRecord), staging.outranked && [...staging.outranked].sort())
  }

  receipt(id: string, outranked: readonly string[] = []): Receipt {
    const { link } = this
    return {
      id,
      outranked,
      saved: (options) => (id === EMPTY_COMMIT ? Promise.resolve() : link.saved(id, options)),
      synced: (options) => (id === EMPTY_COMMIT ? link.sync(options) : link.synced(id, options)),
    }
  }

  /** What a retry is told: the keys on which its first try lost. */
  private outrankedIn(commit: string, now: number): string[] {
    const first = this.ledger.get(commit)
    const records = first ? this.ledger.within([first.writer, first.clock, first.fields.c?.[1] ?? 1]) : []
    // One that met no rival then has at most been replaced since.
    const rivalled = records.filter(({ fields }) => fields.kept || fields.stale)
    return [...this.keysOf(rivalled.filter((record) => this.isOutranked(this.read(record), now)))].sort()
  }

  private isOutranked(claim: StoredRecord, now: number): boolean {
    if (claim.gone) return true
    const claims = this.claims(claim.key)
    if (claims.length === 1) return false
    const state = this.state(claim.key, Math.min(Math.max(now, claim.validFrom), claim.validTo - 1), claims)
    const rule = state?.declaration.rule
    if (!state || !rule?.winner) return false
    const winner = state.winner(claim.member)
    if (!winner) return true
    // A later write of this commit, or of a subscriber that it woke, is no defeat.
    if (winner.arrival >= claim.arrival) return false
    return winner.op !== claim.op || !sameJson(winner.value, claim.value)
  }
}

/** An invariant that a merge has already broken does not block the commits that follow, or none could repair it in steps. */
function checkInvariants(before: Pin, candidate: Draft): void {
  const broken = candidate.violations()
  const known = broken.length ? before.violations().map(({ invariant }) => invariant) : []
  const fresh = broken.find(({ invariant }) => !known.includes(invariant))
  if (fresh)
    fail('invariant_broken', `The commit would break the invariant ${quote(fresh.invariant)}. ${fresh.message}`)
}
