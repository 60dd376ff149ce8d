import {
  CONSOLIDATED,
  checkFields,
  countTypes,
  fail,
  inferSchema,
  loadHistory,
  type Memory,
  NOTE,
  noteOf,
  Pin,
  prunableClaims,
  type Receipt,
  type Replica,
  replicaOf,
  type Schema,
  type StoredRecord,
  type SyncOptions,
  stagePrune,
  subjects,
  type Time,
  toMillis,
  urlsIn,
  type WaitOptions,
  writtenAt,
} from '../../core/index.js'
import { prunableRecords } from '../../prompt/index.js'
import { spentProposals } from '../learn/proposals.js'
import { isVectorRecord } from '../meaning/vector-records.js'

/** Each time is a cut-off. What has no cut-off is kept. */
export interface RetentionPolicy {
  /** Claims recorded before this that have been replaced, and proposals that are settled or stale. No value changes; history and revert reach less far. */
  claimsBefore?: Time | undefined
  /** Notes recorded before this that have been consolidated. */
  notesBefore?: Time | undefined
  /** The journals of threads idle since this. Their messages stay, and their next turn is a rebase. */
  journalsBefore?: Time | undefined
  /** Whole threads idle since this. */
  threadsBefore?: Time | undefined
}

export interface PruneOptions extends WaitOptions {
  /** Reports what would go, and changes nothing. */
  dryRun?: boolean | undefined
}

export interface Pruning {
  /** Undefined in a dry run, and when there was nothing to prune. */
  readonly receipt: Receipt | undefined
  /** How many records go, by type. */
  readonly records: Readonly<Record<string, number>>
  /** The URLs of their attachments, other than `data:` URLs. What they lead to is the app's to delete. */
  readonly urls: readonly string[]
}

const CUT_OFFS = ['claimsBefore', 'notesBefore', 'journalsBefore', 'threadsBefore'] as const
const DEFAULT_SYNC_MS = 30_000

function replacedClaims(replica: Replica, view: Pin, before: number, serverNow: number): StoredRecord[] {
  const { ledger } = replica
  const inScope = (scope: string) => replica.scoped(scope, inferSchema(ledger, scope)).reopen(view)
  const others = replica.scope ? [] : ledger.scopeNames().filter(Boolean).map(inScope)
  return [view, ...others].flatMap((scoped) => prunableClaims(scoped, before, serverNow))
}

/** The mark stays, or a copy of the note that arrives late would be consolidated again. */
function consolidatedNotes(view: Pin, before: number, serverNow: number): StoredRecord[] {
  return view.records(NOTE).filter((record) => {
    const id = noteOf(record)?.id
    return id && writtenAt(record, view.asOf, serverNow) < before && view.records(CONSOLIDATED, id).length > 0
  })
}

/** No journal names a vector, so each counts as a stray piece. It goes only with what it may have been made from. */
function spareVectors(doomed: Set<StoredRecord>): void {
  const gone = new Set<string>()
  for (const record of doomed) {
    if (record.type === 'claim') gone.add(subjects.key(record.key, record.topic))
    else if (record.type === 'message') gone.add(subjects.thread(record.topic))
    else if (record.type === NOTE) gone.add(subjects.message(noteOf(record)?.id ?? ''))
  }
  for (const record of doomed)
    if (isVectorRecord(record) && !record.fields.about?.some((subject) => gone.has(subject))) doomed.delete(record)
}

/** In a full space, a prune gets to the server before the writes that wait for room, so it must not count on them. */
function storedPart({ link: { stored } }: Replica, view: Pin): Pin {
  if (!stored) return view
  const vector = new Map(view.vector)
  for (const [writer, clock] of vector) vector.set(writer, Math.min(clock, stored.get(writer) ?? 0))
  return new Pin(view.replica, { ...view.bound, size: undefined, vector })
}

/** Deletes old records on every replica. With a server it syncs first, as a write that could still be refused replaces nothing. */
export async function prune<S extends Schema>(
  memory: Memory<S>,
  policy: RetentionPolicy,
  options: PruneOptions = {},
): Promise<Pruning> {
  const replica = replicaOf(memory)
  checkFields(policy, CUT_OFFS, 'The policy')
  checkFields(options, ['dryRun', 'signal', 'timeoutMs'], "prune()'s options")
  const cutOffs = CUT_OFFS.map((name) => (policy[name] === undefined ? undefined : toMillis(policy[name], name)))
  if (cutOffs.every((time) => time === undefined))
    fail('invalid_argument', `Give at least one of ${CUT_OFFS.join(', ')}.`)
  const [claimsBefore, notesBefore, journalsBefore, threadsBefore] = cutOffs

  const start = replica.pin()
  const wait: SyncOptions = {
    signal: options.signal,
    timeoutMs: options.timeoutMs ?? DEFAULT_SYNC_MS,
    onlyWhatFits: true,
  }
  if (memory.status.connection !== 'local') await memory.sync(wait)
  // A thread goes whole or not at all, and a piece goes only if no journal names it.
  if (journalsBefore !== undefined || threadsBefore !== undefined)
    await loadHistory(memory, { signal: wait.signal, timeoutMs: wait.timeoutMs })
  const [settled, present] = [storedPart(replica, start), storedPart(replica, replica.pin())]
  const serverNow = replica.link.serverNow ?? Date.now()
  const doomed = new Set([
    ...(claimsBefore === undefined ? [] : replacedClaims(replica, settled, claimsBefore, serverNow)),
    ...(claimsBefore === undefined
      ? []
      : spentProposals(settled, (one) => writtenAt(one, settled.asOf, serverNow) < claimsBefore)),
    ...(notesBefore === undefined ? [] : consolidatedNotes(settled, notesBefore, serverNow)),
    // Whether a thread is idle depends on the newest records, so this one reads the present.
    ...(replica.ledger.elided ? [] : prunableRecords(present, { journalsBefore, threadsBefore }, serverNow)),
  ])
  spareVectors(doomed)
  const receipt = doomed.size && !options.dryRun ? replica.commit((draft) => stagePrune(draft, [...doomed])) : undefined
  return { receipt, records: countTypes(doomed), urls: urlsIn(doomed) }
}
