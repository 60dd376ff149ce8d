import {
  byteLength,
  isChunk,
  type Ledger,
  mayElide,
  namedBy,
  orderOf,
  ownerOf,
  pushTo,
  type StoredRecord,
} from '../../core/index.js'

/** Unloading rewrites the device's log, so it goes this far below the budget at once. */
const LOW_WATER = 0.75
/** A file is of use only whole, so it may take a little more. */
const FILE_WATER = 0.9

export const sizeOf = (records: Iterable<StoredRecord>): number =>
  Array.from(records, ({ body }) => byteLength(body)).reduce((sum, bytes) => sum + bytes, 0)

export interface Usage {
  /** The topics that were used since the memory opened, the most recent last. */
  readonly used: readonly string[]
  /** Whether only this device is known to have the record. */
  isUnsent(record: StoredRecord): boolean
}

/** Threads and files in the order in which they are worth keeping, each with its newest record first. */
function topicsByUse(records: readonly StoredRecord[], used: readonly string[]): StoredRecord[][] {
  const topics = new Map<string, StoredRecord[]>()
  for (const record of records) if (record.type !== 'piece') pushTo(topics, record.topic, record)
  const ranks = new Map(used.map((topic, index) => [topic, index + 1]))
  return Array.from(topics, ([topic, own]) => ({
    // A thread's info goes last, and a summary stays while a journal names it.
    own: own.sort((a, b) => Number(b.type === 'thread') - Number(a.type === 'thread') || placeOf(b) - placeOf(a)),
    rank: ranks.get(topic) ?? 0,
    saidAt: own.reduce((last, { saidAt }) => Math.max(last, saidAt), -Infinity),
  }))
    .sort((a, b) => b.rank - a.rank || b.saidAt - a.saidAt)
    .map(({ own }) => own)
}

const placeOf = (record: StoredRecord) => (record.type === 'summary' ? Number.MAX_SAFE_INTEGER : orderOf(record))

/**
 * Splits the history that a ledger holds into what fits the budget and what does not. A thread loses its oldest part
 * first, and what a remaining journal names stays with it.
 */
export function fitToBudget(
  ledger: Ledger,
  bytes: number,
  usage: Usage,
): { keptBytes: number; excess: StoredRecord[] } {
  const history = ledger.allRecords().filter(mayElide)
  const heldBytes = sizeOf(history)
  if (heldBytes <= bytes) return { keptBytes: heldBytes, excess: [] }
  const kept = new Set<StoredRecord>()
  let keptBytes = 0
  const keep = (first: StoredRecord) => {
    const queue = [first]
    for (const record of queue) {
      if (kept.has(record) || !mayElide(record)) continue
      kept.add(record)
      keptBytes += byteLength(record.body)
      for (const named of namedBy(record).flatMap((id) => ledger.get(id) ?? [])) queue.push(named)
    }
  }
  for (const record of history) if (usage.isUnsent(record)) keep(record)
  const files = new Map<string, StoredRecord[]>()
  for (const record of topicsByUse(history, usage.used).flat()) {
    if (isChunk(record)) pushTo(files, ownerOf(record), record)
    else if (keptBytes < bytes * LOW_WATER) keep(record)
  }
  // One file can outweigh all the threads, so files get only the room that is left.
  for (const chunks of files.values()) if (keptBytes + sizeOf(chunks) <= bytes * FILE_WATER) chunks.forEach(keep)
  return { keptBytes, excess: history.filter((record) => !kept.has(record)) }
}
