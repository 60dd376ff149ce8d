import type { Commit, StoredRecord } from '../format/record.js'
import { subjects } from '../format/subjects.js'
import type { Ledger } from '../ledger/ledger.js'

/**
 * A retraction names the claims that it withdraws, so it misses a copy that was made meanwhile. These are the
 * retractions that the commits leave in that state. Written again, each names the copies too.
 */
export function outrunRetractions(ledger: Ledger, commits: readonly Commit[]): StoredRecord[] {
  const copiesOf = (id: string) => ledger.reissues.ofRecord(id)
  const keys = new Map<string, readonly StoredRecord[]>()
  for (const { records } of commits) {
    for (const { type, op, topic, key, fields, replaces } of records) {
      const matters =
        type === 'claim' && (fields.was || (op === 'retract' && replaces.some((id) => copiesOf(id).length)))
      if (matters) keys.set(subjects.key(key, topic), ledger.claims(topic, key))
    }
  }
  return [...keys.values()].flatMap((claims) => {
    const replaced = new Set(claims.flatMap(({ replaces }) => replaces))
    const stands = (id: string) => !replaced.has(id) && !!ledger.get(id) && ledger.get(id)?.op !== 'retract'
    return claims.filter(
      ({ op, id, replaces }) => op === 'retract' && !copiesOf(id).length && replaces.flatMap(copiesOf).some(stands),
    )
  })
}
