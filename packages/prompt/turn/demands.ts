import { carriersOf, idOf, type Ledger, positionOf, type Replica, type StoredRecord } from '../../core/index.js'

/** What stands for a commit now: what is left of it, and of its copies. */
export function recordsOfCommit(ledger: Ledger, commit: string): StoredRecord[] {
  return carriersOf(ledger, commit).flatMap((id) => leftOf(ledger, id))
}

/** Erasure may have taken any of a commit's records, the first too. */
function leftOf(ledger: Ledger, commit: string): StoredRecord[] {
  const { writer, clock } = positionOf(commit)
  for (let next = clock; next < ledger.clockOf(writer); next++) {
    const record = ledger.get(idOf(writer, next))
    if (!record && ledger.isElided({ writer, clock: next }))
      next += (ledger.elidedIn([[writer, next, 2 ** 32]])[0]?.[2] ?? 1) - 1
    if (record) return record.commit === commit ? ledger.within([writer, clock, record.fields.c?.[1] ?? 1]) : []
  }
  return []
}

/** The keys of the replica's scope that these commits wrote. */
export function keysWrittenBy(replica: Replica, commits: readonly string[]): Set<string> {
  const records = commits.flatMap((commit) => recordsOfCommit(replica.ledger, commit))
  return replica.keysOf(records)
}
