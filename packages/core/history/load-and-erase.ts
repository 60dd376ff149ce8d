import { checkFields } from '../base/arguments.js'
import type { WaitOptions } from '../base/wait.js'
import { chunksOf, commitOf, isChunk } from '../format/chunks.js'
import { HISTORY_TYPES } from '../format/elision.js'
import { idOf, type Position, positionOf } from '../format/ids.js'
import { orderOf, QUERY_LIMIT } from '../format/query.js'
import type { StoredRecord } from '../format/record.js'
import type { Range } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import { bucketOf } from '../ledger/erase-markers.js'
import { failLost, fetchFound } from '../replica/fetch.js'
import { replicaOf } from '../replica/memory.js'
import type { Replica } from '../replica/replica.js'
import type { Memory } from '../replica/types.js'
import type { Schema } from '../schema/declaration.js'
import { type EraseOptions, type EraseTarget, type Erasure, erase, planFor } from './erase.js'
import { settle } from './erase-plan.js'

/** The chunks that a record tells of: those before a message, or those after a chunk. */
function chunksBeside(record: StoredRecord): Iterable<string> {
  if (!isChunk(record)) return chunksOf(record)
  const length = positionOf(commitOf(record)).clock - record.clock - 1
  return Array.from({ length }, (_, index) => idOf(record.writer, record.clock + 1 + index))
}

/** A server answers a part at a time, so no file costs more than one answer. */
async function fetchAllButChunks(replica: Replica, wanted: readonly Position[], options: WaitOptions): Promise<void> {
  const { ledger, link } = replica
  const chunks = new Set<string>()
  const isLacking = (position: Position) =>
    ledger.isElided(position) && !chunks.has(idOf(position.writer, position.clock))
  const ordered = [...wanted].sort((a, b) => a.writer - b.writer || a.clock - b.clock)
  for (let from = 0; from < ordered.length; from += QUERY_LIMIT) {
    for (let left = ordered.slice(from, from + QUERY_LIMIT); ; ) {
      for (const record of left.flatMap(({ writer, clock }) => ledger.get(idOf(writer, clock)) ?? []))
        for (const id of chunksBeside(record)) chunks.add(id)
      left = left.filter(isLacking)
      if (!left.length) break
      await link.ask({ ranges: left.map(({ writer, clock }): Range => [writer, clock, 1]) }, options)
      if (left.every(isLacking)) failLost()
    }
  }
}

/** What may have one of the subjects. Where the server cannot list that, it is all that is elided. */
async function placesOf(
  { ledger, link }: Replica,
  named: readonly string[],
  options: WaitOptions,
): Promise<Position[]> {
  const buckets = [...new Set(named.map(bucketOf))]
  const isListable = !named.includes(subjects.everything) && buckets.length <= QUERY_LIMIT
  const found = isListable && (await link.ask({ query: { of: 'subjects', buckets, count: QUERY_LIMIT } }, options))
  if (found && !found.more) return found.ids.map(positionOf)
  return ledger
    .elidedIn()
    .flatMap(([writer, first, length]) => Array.from({ length }, (_, index) => ({ writer, clock: first + index })))
}

async function fetchThread(replica: Replica, topic: string, options: WaitOptions): Promise<void> {
  const types = [...HISTORY_TYPES].filter((type) => type !== 'chunk')
  for (let before: number | undefined; ; ) {
    const query = { of: 'topic', topic, types, before, count: QUERY_LIMIT } as const
    const { ids, more } = await fetchFound(replica, query, options)
    const last = ids.flatMap((id) => replica.ledger.get(id) ?? []).pop()
    if (!more || !last) return
    before = orderOf(last)
  }
}

/**
 * As `erase`, but it first fetches the messages that are to go, so that `urls` has those that this memory did not hold.
 * If they cannot be fetched, it rejects and erases nothing.
 */
export async function loadAndErase<S extends Schema>(
  memory: Memory<S>,
  target: EraseTarget<S>,
  options: EraseOptions & WaitOptions = {},
): Promise<Erasure> {
  const replica = replicaOf(memory)
  const allowed = ['dryRun', 'citedMessages', 'citingFacts', 'idempotencyKey', 'signal', 'timeoutMs']
  const { signal, timeoutMs, ...own } = checkFields(options, allowed, "loadAndErase()'s options")
  const wait = { signal, timeoutMs }
  const reached = () => settle(replica.ledger, planFor(replica, target, own)).subjects
  // A bad target fails before anything is fetched.
  reached()
  const thread = 'thread' in target && !('message' in target) ? target.thread : undefined
  if (replica.link.isPartial && thread) await fetchThread(replica, thread, wait)
  // A device that has just opened learns what it lacks only from its server.
  else if (replica.link.isPartial) await replica.link.ask({}, wait)
  for (const fetched = new Set<string>(); replica.ledger.elided; ) {
    const named = reached().filter((subject) => !fetched.has(subject) && (!thread || subjects.isDerived(subject)))
    if (!named.length) break
    await fetchAllButChunks(replica, await placesOf(replica, named, wait), wait)
    for (const subject of named) fetched.add(subject)
  }
  return erase(memory, target, own)
}
