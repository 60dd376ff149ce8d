import { type Applied, encodeDated, fail, Ledger, quote, seal, unseal } from '../../core/index.js'
import type { Entry, Log } from '../store/store.js'
import type { Broadcast } from './broadcast.js'

/** A log is compacted once it has this many entries, or one for every `BYTES_PER_ENTRY` if that is more. */
const LEAST_ENTRIES = 500
const BYTES_PER_ENTRY = 1_000

/** How far a ledger has followed the store. */
export interface Progress {
  readonly seq: number
  /** The size of the space's log, and how many entries it has. */
  readonly bytes: number
  readonly entries: number
}

export const START: Progress = { seq: 0, bytes: 0, entries: 0 }

/** Has the next entry hold the whole space. */
export const dueForCompaction = (progress: Progress): Progress => ({ ...progress, entries: Infinity })

/** Applies what the store holds beyond `progress`. Throws `storage_failed` on a damaged entry. */
export function follow(ledger: Ledger, progress: Progress, log: Log, space: string): [Applied, Progress] {
  let applied: Applied
  try {
    applied = ledger.merge(log.updates.map(unseal))
  } catch (cause) {
    fail('storage_failed', `The stored log of ${quote(space)} cannot be read. ${(cause as Error).message}`)
  }
  const wasCompacted = log.updates.length < log.seq - progress.seq
  const { bytes, entries } = wasCompacted ? START : progress
  const added = log.updates.reduce((sum, update) => sum + update.length, 0)
  return [applied, { seq: log.seq, bytes: bytes + added, entries: entries + log.updates.length }]
}

/** The entry that stores newly admitted commits. `start` is the ledger's size before them. */
export function entryFor(
  ledger: Ledger,
  progress: Progress,
  start: number,
  { commits, removed }: Pick<Broadcast, 'commits' | 'removed'>,
): [Entry, Progress] {
  const removesStored = removed.some((record) => record.arrival < start)
  const isLong = progress.entries >= Math.max(LEAST_ENTRIES, progress.bytes / BYTES_PER_ENTRY)
  // An earlier prune may have left the erased content in free space, so every marker asks for it to be cleared.
  const erases = commits.some(({ records }) => records.some((record) => record.type === 'erase'))
  const compacts = erases || removesStored || isLong
  const update = seal(compacts ? ledger.encodeAll() : encodeDated(commits))
  const { bytes, entries } = compacts ? START : progress
  return [
    { update, compacts, erases },
    { seq: progress.seq + 1, bytes: bytes + update.length, entries: entries + 1 },
  ]
}

/** A new ledger as this one was at `size`. Valid only if no record has been removed since. */
export function rolledBack(ledger: Ledger, size: number): Ledger {
  const vector = ledger.vector(size)
  const earlier = new Ledger(ledger.report)
  const held = ledger.since().flatMap((commit) => {
    const room = (vector.get(commit.writer) ?? 0) - commit.clock
    return room > 0 ? [{ ...commit, size: Math.min(commit.size, room) }] : []
  })
  earlier.merge([encodeDated(held)])
  return earlier
}
