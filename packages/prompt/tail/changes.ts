import { type Ledger, memoize, type Replica, type Unsubscribe } from '../../core/index.js'

const DELETIONS = ['erase', 'prune', 'refusal']

/** Counts the changes that elided clocks, brought a deletion, or removed or revived a record that was held. */
export const changesOf = /* @__PURE__ */ memoize((ledger: Ledger) => {
  const counts = { elisions: 0, deletions: 0, removals: 0 }
  ledger.subscribe(({ commits, unloaded, removed, revived }) => {
    if (removed.length || revived.length) counts.removals++
    if (unloaded.length || commits.some(({ elided }) => elided)) counts.elisions++
    if (commits.some(({ records }) => records.some(({ type }) => DELETIONS.includes(type)))) counts.deletions++
  })
  return counts
})

export interface Refreshing {
  refresh(): Promise<void>
}

/** Refreshes a link's handles after each catch-up that has elided something, and keeps none alive that is not followed. */
class OpenTails {
  private readonly followed = new Set<{ tail: Refreshing }>()
  private weak: WeakRef<Refreshing>[] = []
  private sweepAt = 64

  constructor(link: Replica['link']) {
    link.onStale?.(async () => {
      const tails = [...this.weak.map((ref) => ref.deref()), ...Array.from(this.followed, ({ tail }) => tail)]
      await Promise.all(Array.from(new Set(tails), (tail) => tail?.refresh()))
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
}

export const openTailsOf = /* @__PURE__ */ memoize((link: Replica['link']) => new OpenTails(link))
