import { FactweaveError } from '../base/errors.js'
import { positionOf } from '../format/ids.js'
import { lostChunkOf } from './files.js'
import type { Ledger } from './ledger.js'

/** The commit and every later copy of it: together they hold what its receipt stands for. */
export function carriersOf(ledger: Ledger, commit: string): string[] {
  const all = [commit, ...ledger.reissues.ofCommit(commit)]
  // One that damage stranded on its device never arrives.
  return all.filter((id) => ledger.has(id) || !ledger.reissues.ofCommit(id).length)
}

/** Whether the commit has arrived, or a copy of it has. */
export function hasArrived(ledger: Ledger, commit: string): boolean {
  return ledger.has(commit) || ledger.reissues.ofCommit(commit).length > 0
}

/** Whether the ledger knows that the record has been removed, and holds no copy of it. */
export function isGone(ledger: Ledger, id: string): boolean {
  return ledger.has(id) && !ledger.find(id) && !(ledger.elided && ledger.isElided(positionOf(id)))
}

/** Why the writes of a receipt do not count, if they were refused or an erasure discarded them. */
export function failureOf(ledger: Ledger, commit: string): FactweaveError | undefined {
  const carriers = carriersOf(ledger, commit)
  if (carriers.some((id) => ledger.reissues.discarded.has(id))) {
    const why = 'an erasure that its writer had not seen, and it cannot be shown to have been said after that erasure'
    return new FactweaveError('erased', `The write ${commit} was taken by ${why}. Write again what should be kept.`)
  }
  const last = carriers.filter((id) => !ledger.reissues.ofCommit(id).length)
  const refused = last.every((id) => ledger.refusalOf(id)) ? last[0] : !ledger.reissues.isFullyCopied(commit) && commit
  return refused ? refusalAs(ledger, commit, refused) : undefined
}

function refusalAs(ledger: Ledger, commit: string, refused: string): FactweaveError | undefined {
  const refusal = ledger.refusalOf(refused)
  return refusal && new FactweaveError('refused', `The server refused ${commit} (${refusal.code}): ${refusal.message}`)
}

/** A released server takes a message though it has refused a chunk of it. Call it once the server has answered. */
export function assertWhole(ledger: Ledger, commit: string): void {
  const message = ledger.find(commit)
  const lost = message && lostChunkOf(ledger, message)
  const failure = lost && refusalAs(ledger, commit, lost)
  if (failure) throw failure
}

export function assertStanding(ledger: Ledger, commit: string): void {
  const failure = failureOf(ledger, commit)
  if (failure) throw failure
}
