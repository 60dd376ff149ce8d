import { CHUNK, orphansIn, type Pin, type StoredRecord, THREAD_INFO, threadScope, writtenAt } from '../core/index.js'
import { nodeOf } from './conversation/nodes.js'
import { entryOf, piecesNamedBy } from './journal/entry.js'
import { pieceOf } from './journal/pieces.js'
import { isLearnedMark } from './list/learned.js'
import { JOURNAL, MESSAGE, PIECE, SUMMARY } from './messages/record-types.js'

export interface ThreadRetention {
  /** Threads last written before this time lose their journals, and rebase if they go on. Epoch milliseconds. */
  journalsBefore?: number | undefined
  /** Threads last written before this time go whole: messages, summaries and their own facts too. */
  threadsBefore?: number | undefined
}

/** The records that a policy lets go, with the pieces that no remaining journal names. No clock may be elided. */
export function prunableRecords(view: Pin, policy: ThreadRetention, serverNow = view.asOf): StoredRecord[] {
  const { journalsBefore = Number.NEGATIVE_INFINITY, threadsBefore = Number.NEGATIVE_INFINITY } = policy
  const { ledger } = view
  const prunable: (readonly StoredRecord[])[] = []
  const named = new Set<string>()
  for (const id of new Set(
    [MESSAGE, JOURNAL, SUMMARY, THREAD_INFO, CHUNK].flatMap((type) => [...ledger.topics(type).keys()]),
  )) {
    const entries = ledger.records(JOURNAL, id)
    const all = [
      entries,
      ledger.records(MESSAGE, id),
      ledger.records(SUMMARY, id),
      ledger.records(THREAD_INFO, id),
      ledger.records(CHUNK, id),
      ...ledger.keys(threadScope(id)).values(),
    ].flat()
    prunable.push(orphansIn(ledger, id))
    const isIdleSince = (time: number) =>
      all.every((record) => isLearnedMark(record) || writtenAt(record, view.asOf, serverNow) < time)
    if (isIdleSince(threadsBefore)) prunable.push(all)
    // An entry that joined late messages is what holds them in their place.
    else if (isIdleSince(journalsBefore)) prunable.push(entries.filter((record) => !nodeOf(record)?.join.length))
    else
      for (const entry of entries.flatMap((record) => entryOf(record) ?? []))
        for (const piece of piecesNamedBy(entry)) named.add(piece)
  }
  for (const id of named) {
    const record = ledger.get(id)
    const piece = record && pieceOf(record)
    if (Array.isArray(piece)) for (const child of piece) named.add(child)
  }
  prunable.push(ledger.recordsOf(PIECE).filter((record) => !named.has(record.id)))
  return prunable.flat().filter((record) => view.sees(record))
}
