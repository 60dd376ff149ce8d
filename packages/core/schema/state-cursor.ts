import type { StoredRecord } from '../format/record.js'
import type { Declaration } from './declaration.js'
import { KeyState } from './key-state.js'

/** Some of a key's claims: the first `count` of the ledger's list, and then others. Both lists only ever grow. */
export interface Selection {
  readonly claims: readonly StoredRecord[]
  readonly count: number
  readonly rest: readonly StoredRecord[]
}

export const claimsIn = ({ claims, count, rest }: Selection): StoredRecord[] => claims.slice(0, count).concat(rest)

/** How many claims a cursor can step back over. Each holds on to the cell that it changed. */
const STEPS_BACK = 128

/**
 * A state of one key that moves from one selection of its claims to another, at the cost of those that differ.
 * Commits need it: they read a view that is a little behind the ledger, or a little ahead with their own writes.
 */
export class StateCursor {
  readonly state: KeyState
  private readonly taken: StoredRecord[]
  /** How many of the claims taken are known to be the first of the ledger's list. */
  private shared: number
  /** The selection that it last reached. One with the same lists goes on from there, with nothing to compare. */
  private reached: Omit<Selection, 'claims'> | undefined
  private readonly undos: (() => void)[] = []

  /** It starts short of the selection's `rest`, which the next selection may well lack. */
  constructor(declaration: Declaration, { claims, count }: Selection, asOf: number) {
    this.shared = count
    this.taken = claims.slice(0, count)
    this.state = new KeyState(declaration, this.taken, asOf)
  }

  /** The selection must be of the same list. False if it cannot get there, and stops on the way. */
  moveTo({ claims, count, rest }: Selection, asOf: number): boolean {
    const { taken, undos, state } = this
    const wanted = (index: number) => (index < count ? claims[index] : rest[index - count])
    let same = this.reached?.rest === rest && this.reached.count === count ? taken.length : Math.min(this.shared, count)
    this.reached = undefined
    while (same < taken.length && taken[same] === wanted(same)) same++
    if (taken.length - same > undos.length) return false
    for (; taken.length > same; taken.pop()) undos.pop()?.()
    this.shared = Math.min(same, count)
    for (let claim = wanted(same); claim; claim = wanted(taken.length)) {
      if (state.firstTry(claim)) return false
      if (undos.push(state.checkpoint(claim)) > STEPS_BACK) undos.shift()
      taken.push(claim)
      state.catchUp(taken, asOf)
    }
    this.shared = count
    this.reached = { count, rest }
    return state.catchUp(taken, asOf)
  }
}
