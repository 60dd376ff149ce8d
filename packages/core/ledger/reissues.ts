import { pushTo } from '../base/groups.js'
import type { StoredRecord } from '../format/record.js'

const NONE: readonly string[] = []

/** Which records and commits were written again, and under which ids. It holds ids only, so it outlasts erasure. */
export class Reissues {
  /** Commits that were given up: an erasure took writes of theirs, which were not written again. */
  readonly discarded: { has(commit: string): boolean; add(commit: string): void } = new Set<string>()
  private readonly records = new Map<string, string[]>()
  private readonly commits = new Map<string, string[]>()
  private readonly refused = new Map<string, string[]>()

  /** Notes a record that this replica held until its commit was refused. */
  refuse({ id, commit }: StoredRecord): void {
    pushTo(this.refused, commit, id)
  }

  /** Whether all that a refusal took has been written again. An erasure may have had only a part of it copied. */
  isFullyCopied(commit: string): boolean {
    return (
      this.ofCommit(commit).length > 0 && (this.refused.get(commit) ?? NONE).every((id) => this.ofRecord(id).length)
    )
  }

  add({ id, type, commit, fields }: StoredRecord): void {
    for (const earlier of fields.was ?? NONE) pushTo(this.records, earlier, id)
    // A guard is never copied, so this one stands for commits of which nothing was.
    for (const earlier of fields.wasIn ?? NONE)
      if (type === 'guard') this.discarded.add(earlier)
      else if (!this.ofCommit(earlier).includes(commit)) pushTo(this.commits, earlier, commit)
  }

  /** Every later copy, in order of arrival. Two replicas may each have made one. */
  ofRecord(id: string): readonly string[] {
    return this.records.get(id) ?? NONE
  }

  ofCommit(id: string): readonly string[] {
    return this.commits.get(id) ?? NONE
  }
}
