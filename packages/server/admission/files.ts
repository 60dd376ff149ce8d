import {
  chunksOf,
  type ErrorCode,
  firstIdOf,
  isChunk,
  isOrphan,
  joinRanges,
  type Ledger,
  lostChunkOf,
  orphansIn,
  positionOf,
  type Range,
  rangesOf,
  type StoredRecord,
  stands,
} from '../../core/index.js'
import type { Objection } from './objections.js'
import type { Sieve } from './sieve.js'
import type { Steps } from './steps.js'

export const hasChunks = (record: StoredRecord): boolean =>
  record.type === 'message' && [...chunksOf(record)].length > 0

/** A message that was once whole may be written again without its file, which is better than to lose both. */
export function objectionToFiles(ledger: Ledger, records: readonly StoredRecord[]): Objection | undefined {
  for (const record of records) {
    const lost = record.type === 'message' && lostChunkOf(ledger, record)
    const { wasIn } = record.fields
    if (!lost || ledger.isErased(record) || wasIn?.every((commit) => !ledger.refusalOf(commit))) continue
    const { code = 'missing_records', message = 'It was pruned before the message came.' } =
      ledger.refusalOf(lost) ?? {}
    return { code: code as ErrorCode, message: `A part of the message's file is not stored. ${message}` }
  }
  return undefined
}

/** The chunks that dead messages have left behind, as those that are refused or that a released device prunes do. */
export function* orphansOf(ledger: Ledger, sieve: Sieve | undefined, dead: readonly StoredRecord[]): Steps<Range[]> {
  const messages = dead.filter((record) => hasChunks(record) && !stands(ledger, firstIdOf(record)))
  const orphans = [...new Set(messages.map(({ topic }) => topic))].flatMap((topic) =>
    rangesOf(orphansIn(ledger, topic)),
  )
  const named = messages.flatMap((message) => rangesOf([...chunksOf(message)].map(positionOf)))
  const elided = ledger.elidedIn(joinRanges(named))
  // They are read, as a message's word for what lies before it would let any writer delete records.
  const search = async (store: Sieve) => {
    for await (const records of store.read(elided))
      orphans.push(...rangesOf(records.filter((record) => isChunk(record) && isOrphan(ledger, record))))
  }
  if (sieve && elided.length) yield search(sieve)
  return joinRanges(orphans)
}
