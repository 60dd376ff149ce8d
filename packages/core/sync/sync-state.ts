import { Emitter, type Report } from '../base/emitter.js'
import { type FactweaveError, fail } from '../base/errors.js'
import { type Unsubscribe, type WaitOptions, waitUntil } from '../base/wait.js'
import { covers, type Position, positionOf } from '../format/ids.js'
import type { Commit, StoredRecord } from '../format/record.js'
import { assertStanding, assertWhole, carriersOf } from '../ledger/fate.js'
import { type Applied, Ledger } from '../ledger/ledger.js'
import type { Writer } from '../ledger/writer.js'
import { guardOwnWrites, type OwnWrites } from '../reissue/own-writes.js'
import { judgeSetAside } from '../reissue/set-aside.js'
import { Withdrawn } from '../reissue/withdrawn.js'
import type { Status, SyncPoint } from '../replica/types.js'
import type { Outbox } from './outbox.js'

/**
 * Where a replica stands with its server: what is unsent, its status, its waits and the fate of its own writes.
 * A subclass is the transport: a device's socket and storage, or a peer's rounds with its room.
 */
export abstract class SyncState<Held extends Ledger = Ledger> implements OwnWrites {
  readonly ledger: Held
  abstract readonly writer: Writer
  /** Absent without a server. The transport advances it at each answer, and before it merges what the server sent. */
  protected abstract readonly outbox: Outbox | undefined
  protected readonly withdrawn: Withdrawn
  // A listener's own error is not announced: that would call it again, without end.
  private readonly listeners = new Emitter<Status>((error) => this.report(error))
  private readonly waits: Emitter<void>
  private current: Status | undefined
  private announced: Status | undefined
  private isDue = false
  private hasEnded = false

  constructor(ledgerFor = (report: Report) => new Ledger(report) as Held) {
    this.ledger = ledgerFor((error) => {
      this.report(error)
      this.touch()
    })
    this.withdrawn = new Withdrawn(this.ledger, this)
    this.waits = new Emitter(this.ledger.report)
    this.ledger.lostBaselines = () => this.outbox?.lostBaselines() ?? []
    this.ledger.subscribe((applied) => {
      if (this.ledger.isForgotten) return
      const aside = judgeSetAside(this.ledger, applied, this.withdrawn, this)
      this.applied(applied, this.outbox?.add(applied.commits) ?? [])
      if (applied.removed.length || applied.revived.length || applied.loaded.length) this.guard(applied, aside)
      this.touch()
    })
  }

  /** Hears each change to the ledger. `unsent` are the commits that have just joined the outbox. */
  protected abstract applied(applied: Applied, unsent: readonly Commit[]): void
  protected abstract flush(): void
  protected abstract readStatus(): Status
  protected abstract report(error: FactweaveError): void
  abstract mayReissue(record: StoredRecord): boolean

  /** False while the outbox may cover a commit whose refusal has yet to arrive. */
  protected get isSettled(): boolean {
    return true
  }

  /** Worked out when it is read, so that a write pays nothing for it. The same object until something in it changes. */
  get status(): Status {
    const { current } = this
    const next = this.readStatus()
    if (current && (Object.keys(next) as (keyof Status)[]).every((name) => next[name] === current[name])) return current
    this.current = Object.freeze(next)
    return next
  }

  onStatus(listener: (status: Status) => void): Unsubscribe {
    return this.listeners.subscribe(listener)
  }

  protected announce(): void {
    const { status } = this
    if (status === this.announced) return
    this.announced = status
    this.listeners.emit(status)
  }

  /** Call it with any news. All that happens in one task is saved, sent and announced together, with no timer in the way. */
  protected touch = (): void => {
    if (this.isDue) return
    this.isDue = true
    Promise.resolve().then(() => {
      this.isDue = false
      if (this.isSettled) this.withdrawn.settled()
      this.flush()
      this.waits.emit()
      this.announce()
    })
  }

  /** Asks `check` at each change, until it returns something or throws. */
  wait<T>(what: string, check: () => T | undefined, options?: WaitOptions): Promise<T> {
    const checkOpen = () =>
      check() ?? (this.hasEnded ? fail('closed', `The memory was closed while waiting for ${what}.`) : undefined)
    return waitUntil(what, checkOpen, (wake) => this.waits.subscribe(wake), options)
  }

  /** A receipt's wait, which fails if its writes are refused or erased. `check` gets the first of them that is unsent. */
  waitForReceipt(commit: string, check: (unsent?: Position) => SyncPoint | undefined, options?: WaitOptions) {
    positionOf(commit)
    const checkStanding = () => {
      assertStanding(this.ledger, commit)
      const point = check(this.sendable(carriersOf(this.ledger, commit).map(positionOf)).find(this.isUnsent))
      if (point) assertWhole(this.ledger, commit)
      return this.withdrawn.has(commit) ? undefined : point
    }
    return this.wait(`${commit} to reach the server`, checkStanding, options)
  }

  isUnsent = (position: Position): boolean => !!this.outbox && !covers(this.outbox.vector, position)

  /** Fails the waits that are left, and any later one that is not met at once. */
  protected end(): void {
    this.hasEnded = true
    this.waits.emit()
  }

  /** What is stuck behind an elided clock reaches the server only as a copy. */
  private sendable(carriers: Position[]): Position[] {
    const free = carriers.filter((carrier) => !(this.outbox?.isStuck(carrier) && this.isUnsent(carrier)))
    if (carriers.length && !free.length)
      fail('missing_records', 'A restore of the server has lost that write, and this device cannot send it again.')
    return free
  }

  private guard(applied: Applied, aside: ReturnType<typeof judgeSetAside>): void {
    guardOwnWrites(this.ledger, applied, this, aside)
    this.withdrawn.applied(applied)
  }
}
