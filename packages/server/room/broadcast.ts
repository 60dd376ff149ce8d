import { type Commit, type Range, rangesOf, type StoredRecord } from '../../core/index.js'

/** What one batch of a room added to its ledger. */
export class Broadcast {
  readonly commits: Commit[] = []
  readonly removed: StoredRecord[] = []
  /** For members that are sent the same bytes. */
  readonly encodings = new Map<string, (() => Uint8Array)[]>()
  private readonly senders: (object | undefined)[] = []

  add(commits: readonly Commit[], removed: readonly StoredRecord[], sender?: object): void {
    for (const commit of commits) {
      this.commits.push(commit)
      this.senders.push(sender)
    }
    for (const record of removed) this.removed.push(record)
  }

  /** `commits` itself, unless the member sent some of them. */
  newsFor(member: object): readonly Commit[] {
    if (!this.senders.includes(member)) return this.commits
    return this.commits.filter((_, index) => this.senders[index] !== member)
  }

  /** What a plain Yjs peer must be told to delete: removed records, and refused commits that it may have written. */
  deletes(): Range[] {
    const buried = this.commits.filter((commit) => !commit.records.length)
    return [...rangesOf(this.removed), ...buried.map(({ writer, clock, size }): Range => [writer, clock, size])]
  }
}
