import {
  getOrAdd,
  type LeaseName,
  type Ledger,
  positionOf,
  pushTo,
  rangesOf,
  type StoredRecord,
} from '../../core/index.js'
import type { Clock } from '../clock.js'
import { hashOf } from '../indexing/keys.js'
import type { Rows } from '../indexing/tables.js'
import {
  clearAsks,
  type Lease,
  postAsks,
  readAsks,
  readLeases,
  revokedAmong,
  revokedKey,
  writeLease,
} from '../indexing/turn-rows.js'
import { MemoryRows } from '../store/memory-tables.js'
import type { Store } from '../store/store.js'
import { indexOf, type StoreIndex } from '../store/store-index.js'

/** A lease lapses after this share of its time. The rest is for the next holder to take over in. */
const LAPSE = 0.8
const MOST_ASKS = 1000

export interface Holder extends LeaseName {
  readonly space: string
  readonly actor: string | undefined
}

/** A thread that may be owed a reply. */
export interface Asked {
  readonly thread: string
  /** The records that say so. */
  readonly asks: readonly string[]
  /** When its lease lapses, or 0. */
  readonly heldUntil: number
}

/** What stands in for the index of an app's own store. */
interface Fallback {
  /** Calls `read` with the space's whole ledger. */
  withLedger<T>(space: string, read: (ledger: Ledger) => T): Promise<T>
}

const isHeldBy = (lease: Lease | undefined, holder: Holder): boolean =>
  lease?.id === hashOf(holder.lease) && lease.by === hashOf(holder.actor ?? '') && lease.until > 0

/** Who may answer which thread. Each change is made under the space's lock, or in this node if the store has no index. */
export class Leases {
  private readonly index: StoreIndex | undefined
  private readonly clock: Clock
  private readonly fallback: Fallback
  private readonly local = new Map<string, MemoryRows>()
  private readonly cursors = new WeakMap<Ledger, number>()
  private last: Promise<unknown> = Promise.resolve()

  constructor(store: Store, clock: Clock, fallback: Fallback) {
    this.index = indexOf(store)
    this.clock = clock
    this.fallback = fallback
  }

  /** Undefined while another has it. One that has lapsed is revoked only now, so its holder may finish until then. */
  take(holder: Holder, turn: string, ms: number): Promise<Lease | undefined> {
    return this.change(holder, async (rows, held, now) => {
      if (isHeldBy(held, holder)) return held
      if ((held && held.until > now) || (await revokedAmong(rows, [holder.lease])).length) return undefined
      const names = { id: hashOf(holder.lease), by: hashOf(holder.actor ?? ''), turn: hashOf(turn) }
      const tries = held?.turn === names.turn ? held.tries + 1 : 1
      const lease = { ...names, tries, ms, at: Math.max(now, (held?.at ?? 0) + 1), until: now + ms * LAPSE }
      await writeLease(rows, holder.thread, lease, held)
      return lease
    })
  }

  renew(holder: Holder): Promise<Lease | undefined> {
    return this.change(holder, async (rows, held, now) => {
      if (!held || !isHeldBy(held, holder)) return undefined
      const lease = { ...held, until: now + held.ms * LAPSE }
      await writeLease(rows, holder.thread, lease)
      return lease
    })
  }

  release(holder: Holder, isDone: boolean): Promise<Lease | undefined> {
    return this.change(holder, async (rows, held) => {
      if (!held || !isHeldBy(held, holder)) return undefined
      await (isDone
        ? writeLease(rows, holder.thread, undefined)
        : writeLease(rows, holder.thread, { ...held, until: 0 }, held))
      return held
    })
  }

  async peek(holder: Holder): Promise<Lease | undefined> {
    const [held] = (await this.rows(holder.space, false, (rows) => readLeases(rows, [holder.thread]))) ?? []
    return isHeldBy(held, holder) ? held : undefined
  }

  /** For a store with no index. An index deletes a space's leases itself. */
  forget(space: string): void {
    this.local.delete(space)
  }

  /** For a store with no index. Admission asks an index itself, under the lock. */
  isRevokedHere(space: string, lease: string): boolean {
    const [rows, key] = [this.local.get(space), revokedKey(hashOf(lease))]
    return rows?.pairs[rows.indexOf(key)]?.[0] === key
  }

  async asked(space: string): Promise<Asked[]> {
    if (!this.index) await this.postLocally(space)
    const ids = (await this.rows(space, false, (rows) => readAsks(rows, MOST_ASKS))) ?? []
    if (!ids.length) return []
    const records = await this.recordsOf(space, ids)
    const byThread = new Map<string, string[]>()
    for (const { id, topic } of records) pushTo(byThread, topic, id)
    const gone = ids.filter((id) => !records.some((record) => record.id === id))
    if (gone.length) await this.settle(space, gone)
    const leases = await this.rows(space, false, (rows) => readLeases(rows, [...byThread.keys()]))
    return Array.from(byThread, ([thread, asks], at) => ({ thread, asks, heldUntil: leases?.[at]?.until ?? 0 }))
  }

  /** Notes that these records want no reply any more. */
  async settle(space: string, asks: readonly string[]): Promise<void> {
    await this.rows(space, true, (rows) => clearAsks(rows, asks))
  }

  private async recordsOf(space: string, ids: readonly string[]): Promise<StoredRecord[]> {
    if (!this.index) return this.fallback.withLedger(space, (ledger) => ids.flatMap((id) => ledger.get(id) ?? []))
    const records: StoredRecord[] = []
    for (let left = rangesOf(ids.map(positionOf)); left.length; ) {
      const { pieces, rest } = await this.index.reader(space).read(left)
      for (const piece of pieces) records.push(...piece.records)
      left = rest
    }
    return records
  }

  private async postLocally(space: string): Promise<void> {
    const arrived = await this.fallback.withLedger(space, (ledger) => {
      const records = ledger.arrivedSince(this.cursors.get(ledger) ?? 0)
      this.cursors.set(ledger, ledger.cursor().start)
      return records
    })
    await this.rows(space, true, (rows) => postAsks(rows, arrived))
  }

  private change(
    { space, thread }: Holder,
    decide: (rows: Rows, held: Lease | undefined, now: number) => Promise<Lease | undefined>,
  ): Promise<Lease | undefined> {
    return this.rows(space, true, async (rows) => decide(rows, (await readLeases(rows, [thread]))[0], this.clock.now()))
  }

  private rows<T>(space: string, writes: boolean, work: (rows: Rows) => Promise<T>): Promise<T | undefined> {
    if (this.index) return this.index.rows(space, writes, work)
    const result = this.last.then(async () => {
      const rows = getOrAdd(this.local, space, () => new MemoryRows())
      return work(rows).finally(() => rows.pairs.length || this.local.delete(space))
    })
    this.last = result.catch(() => {})
    return result
  }
}
