import {
  CONSOLIDATED,
  compareIds,
  idOf,
  type Ledger,
  NOTE,
  noteOf,
  type Pin,
  type StoredRecord,
} from '../../core/index.js'
import { recordsOfCommit } from '../../prompt/index.js'

/** The records of the commits. A consolidated note gives way to the facts that were made of it, if there are any. */
export function writtenBy(view: Pin, commits: readonly string[]): StoredRecord[] {
  const { ledger } = view.replica
  return commits
    .flatMap((commit) => recordsOfCommit(ledger, commit))
    .flatMap((record) => {
      const id = record.type === NOTE && noteOf(record)?.id
      const made = id ? view.records(CONSOLIDATED, id).flatMap(({ commit }) => recordsOfCommit(ledger, commit)) : []
      const claims = made.filter(({ type }) => type === 'claim')
      return claims.length ? claims : [record]
    })
}

/** The commit that was recorded last, by its writer's clock. */
export function latestCommit(ledger: Ledger): string[] {
  const ends = [...ledger.vector()].flatMap(([writer, clock]) => ledger.get(idOf(writer, clock - 1)) ?? [])
  return ends
    .sort((a, b) => b.recordedAt - a.recordedAt || compareIds(a, b))
    .slice(0, 1)
    .map(({ commit }) => commit)
}
