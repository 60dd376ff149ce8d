import type { Commit, Range } from '../../core/index.js'
import { meets } from '../room/room-ledger.js'

export type Lazy = () => Uint8Array

/** Marks the records in these ranges as gone, and tells whether there were any. */
export function buryIn(commits: readonly Commit[], dead: readonly Range[]): boolean {
  const hit = commits.flatMap(({ records }) => records).filter(({ writer, clock }) => meets(dead, [writer, clock, 1]))
  for (const record of hit) record.gone ??= 'erased'
  return hit.length > 0
}

/** A message that is encoded when its turn first comes, so that a slow reader's backlog shares its records. */
export class Parcel {
  private encoded: Uint8Array | undefined
  private readonly encode: Lazy
  private readonly commits: readonly Commit[]

  constructor(encode: Lazy, commits: readonly Commit[] = []) {
    this.encode = encode
    this.commits = commits
  }

  get bytes(): Uint8Array {
    this.encoded ??= this.encode()
    return this.encoded
  }

  bury(dead: readonly Range[]): void {
    if (buryIn(this.commits, dead)) this.encoded = undefined
  }
}
