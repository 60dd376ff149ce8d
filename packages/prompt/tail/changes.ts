import { getOrAdd, type Ledger, LOCAL, memoize, type Replica, type Unsubscribe } from '../../core/index.js'
import { JOURNAL } from '../messages/record-types.js'
import { elidedUnder } from './needs.js'

const DELETIONS = ['erase', 'prune', 'refusal']

/** Counts the changes that elided clocks, brought a deletion, or removed or revived a record that was held. */
export const changesOf = /* @__PURE__ */ memoize((ledger: Ledger) => {
  const counts = { elisions: 0, deletions: 0, removals: 0 }
  ledger.subscribe(({ commits, unloaded, removed, revived }) => {
    if (removed.length || revived.length) counts.removals++
    if (unloaded.length || revived.length || commits.some(({ elided }) => elided)) counts.elisions++
    if (commits.some(({ records }) => records.some(({ type }) => DELETIONS.includes(type)))) counts.deletions++
  })
  return counts
})

export interface Refreshing {
  readonly threadId: string
  refresh(): Promise<void>
}

/** Keeps a memory's handles ready to go offline, and keeps none alive that is not followed. */
class OpenTails {
  private readonly followed = new Set<{ tail: Refreshing }>()
  private weak: WeakRef<Refreshing>[] = []
  private sweepAt = 64

  constructor({ link, ledger }: Replica) {
    link.onStale?.(() => this.refresh())
    // A handle may have been opened offline, on what an earlier catch-up had elided.
    let { connection } = link.status
    link.onStatus((status) => {
      const isBack = status.connection === 'connected' && connection !== 'connected'
      connection = status.connection
      if (isBack) this.refresh()
    })
    // Another device's turn arrives whole, but may name pieces that are older.
    ledger.subscribe(({ commits, revived, origin }) => {
      if (origin === LOCAL || !ledger.elided) return
      // What a refused erasure gives back may lie before all that a tail still has.
      if (revived.length) return void this.refresh()
      const entries = commits.flatMap(({ records }) => records.filter(({ type }) => type === JOURNAL))
      const threads = new Set(entries.flatMap(({ id, topic }) => (elidedUnder(ledger, [id]).length ? topic : [])))
      if (threads.size) this.refresh(threads)
    })
  }

  add(tail: Refreshing): void {
    // Older React Native engines have no `WeakRef`.
    if (typeof WeakRef === 'undefined' || this.weak.push(new WeakRef(tail)) < this.sweepAt) return
    this.weak = this.weak.filter((ref) => ref.deref())
    this.sweepAt = this.weak.length * 2 + 64
  }

  follow(tail: Refreshing): Unsubscribe {
    const entry = { tail }
    this.followed.add(entry)
    return () => void this.followed.delete(entry)
  }

  private async refresh(threads?: ReadonlySet<string>): Promise<void> {
    const tails = new Set([
      ...this.weak.flatMap((ref) => ref.deref() ?? []),
      ...[...this.followed].map(({ tail }) => tail),
    ])
    await Promise.all([...tails].filter(({ threadId }) => threads?.has(threadId) ?? true).map((tail) => tail.refresh()))
  }
}

const byLink = new WeakMap<Replica['link'], OpenTails>()

export const openTailsOf = (replica: Replica): OpenTails => getOrAdd(byLink, replica.link, () => new OpenTails(replica))
