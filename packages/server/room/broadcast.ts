import { type Commit, joinRanges, type Range, rangesOf, type StoredRecord } from '../../core/index.js'

/** What one batch of a room added to its ledger. */
export class Broadcast {
  /** Some have elided clocks, if the room had fallen far behind the store. */
  readonly commits: Commit[] = []
  readonly removed: StoredRecord[] = []
  /** Clocks that died while the room did not hold their records. */
  readonly buried: Range[] = []
  private readonly senders: (object | undefined)[] = []
  private joined: readonly Range[] | undefined

  add(commits: readonly Commit[], removed: readonly StoredRecord[], buried: readonly Range[], sender?: object): void {
    for (const commit of commits) {
      this.commits.push(commit)
      this.senders.push(sender)
    }
    for (const record of removed) this.removed.push(record)
    for (const range of buried) this.buried.push(range)
  }

  /** `commits` itself, unless the member sent some of them. */
  newsFor(member: object): readonly Commit[] {
    if (!this.senders.includes(member)) return this.commits
    return this.commits.filter((_, index) => this.senders[index] !== member)
  }

  /** All that was removed or buried. Ask once the batch has ended. */
  get dead(): readonly Range[] {
    this.joined ??= joinRanges(this.buried.concat(rangesOf(this.removed)))
    return this.joined
  }

  /** What a plain Yjs peer must be told to delete: what has died, and refused commits that it may have written. */
  deletes(): Range[] {
    const refused = this.commits.filter(({ records, elided }) => !records.length && !elided)
    return this.dead.concat(refused.map(({ writer, clock, size }): Range => [writer, clock, size]))
  }
}
