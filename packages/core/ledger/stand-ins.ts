// A ledger that is kept only in an app's Y.Doc holds tombstones in the place of records that the doc has lost.
// Another replica would take those for removals, so they must not leave it.
import { fail } from '../base/errors.js'
import type { Vector } from '../format/ids.js'
import type { Commit } from '../format/record.js'
import type { Ledger } from './ledger.js'

type IsStandIn = (commit: Commit) => boolean

const checks = new WeakMap<Ledger, IsStandIn>()

export function markStandIns(ledger: Ledger, isStandIn: IsStandIn): void {
  checks.set(ledger, isStandIn)
}

export function hasStandIns(ledger: Ledger): boolean {
  const isStandIn = checks.get(ledger)
  return !!isStandIn && ledger.since().some(isStandIn)
}

/** The ledger's `since`, for another replica: it leaves a gap where records are lost. */
export function commitsToShare(ledger: Ledger, vector?: Vector): Commit[] {
  const isStandIn = checks.get(ledger)
  const commits = ledger.since(vector).filter((commit) => !isStandIn?.(commit))
  // Whoever merged them would count the elided clocks as had, and never ask for them.
  if (commits.some(({ elided }) => elided?.length))
    fail('not_loaded', 'These changes hold history that is not on this device. `await loadHistory(memory)` first.')
  return commits
}
