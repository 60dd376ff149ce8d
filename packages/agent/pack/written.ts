import {
  CONSOLIDATED,
  type Cursor,
  compareIds,
  getOrAdd,
  idOf,
  type Ledger,
  NOTE,
  noteOf,
  type Pin,
  type StoredRecord,
} from '../../core/index.js'
import { recordsOfCommit } from '../../prompt/index.js'
import { isVectorRecord } from '../meaning/vector-records.js'

/**
 * The records of the commits, as the schema reads them. A consolidated note gives way to the facts that were made of it,
 * if there are any.
 */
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
    .map((record) => (view.replica.owns(record) ? view.replica.read(record) : record))
}

const latest = new WeakMap<Ledger, { cursor: Cursor; record: StoredRecord | undefined }>()

/** The commit that was recorded last, by its writer's clock. Between calls it looks only at the writers that have moved. */
export function latestCommit(ledger: Ledger): string[] {
  const known = getOrAdd(latest, ledger, () => ({ cursor: ledger.cursor(true), record: undefined }))
  const { cursor, record: last } = known
  const lastOf = (writer: number) => {
    // A search stores vectors, which nobody would demand to see.
    for (let clock = ledger.clockOf(writer) - 1; ; clock--) {
      const record = ledger.get(idOf(writer, clock))
      if (!record || !isVectorRecord(record)) return record
    }
  }
  const start = cursor.start
  // A writer's clock may go back, and then another's record may be the latest again.
  const mayBuildOn = cursor.advance() && (!last || (lastOf(last.writer)?.recordedAt ?? -Infinity) >= last.recordedAt)
  known.record = mayBuildOn && last ? lastOf(last.writer) : undefined
  for (const [writer] of ledger.clocksSince(mayBuildOn ? start : 0)) {
    const record = lastOf(writer)
    if (record && record.type !== 'binding' && (!known.record || isLater(record, known.record))) known.record = record
  }
  return known.record ? [known.record.commit] : []
}

const isLater = (a: StoredRecord, b: StoredRecord) => (b.recordedAt - a.recordedAt || compareIds(a, b)) < 0
