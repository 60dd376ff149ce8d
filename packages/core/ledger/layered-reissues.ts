import { Reissues } from './reissues.js'

const union = (shared: readonly string[], own: readonly string[]) =>
  own.length ? [...new Set([...own, ...shared])] : shared

/** What an overlay has written again or given up, which its base must not know of before it is stored. */
export class LayeredReissues extends Reissues {
  override readonly discarded: Reissues['discarded']
  private readonly base: Reissues

  constructor(base: Reissues) {
    super()
    this.base = base
    const own = new Set<string>()
    this.discarded = {
      has: (commit) => own.has(commit) || base.discarded.has(commit),
      add: (commit) => own.add(commit),
    }
  }

  override ofRecord(id: string): readonly string[] {
    return union(this.base.ofRecord(id), super.ofRecord(id))
  }

  override ofCommit(id: string): readonly string[] {
    return union(this.base.ofCommit(id), super.ofCommit(id))
  }
}
