import {
  type AnyMemory,
  asError,
  CHUNK,
  type Claim,
  commitOf,
  describeClaim,
  fail,
  pushTo,
  quote,
  type Receipt,
  replicaOf,
  SOURCES,
  type Source,
  type StoredRecord,
  stageCopies,
} from '../../core/index.js'
import { linkOf } from '../device-link.js'
import { oldestFirst } from './refusals.js'

/** A commit that the server refused, as this device kept it. */
export interface RefusedWrite {
  /** The id of its receipt. */
  readonly id: string
  /** The server's reason, such as `forbidden` or `invalid_value`. */
  readonly code: string
  readonly message: string
  readonly claims: readonly Claim[]
  /** The types of its other records, such as `erase` or `message`. */
  readonly otherRecords: readonly string[]
}

async function copiesOf(memory: AnyMemory): Promise<Map<string, StoredRecord[]>> {
  const { disk, refusals, ledger } = linkOf(memory)
  replicaOf(memory).assertOpen()
  // A failing storage is in the status, and the copies in memory are still worth having.
  await disk?.run((storage) => refusals.save(storage)).catch(() => {})
  const commits = new Map<string, StoredRecord[]>()
  for (const record of oldestFirst(refusals.copies.values())) {
    record.author = ledger.authorOf(record.writer)
    // A crash can leave a copy whose refusal is yet to arrive again.
    if (ledger.refusalOf(commitOf(record))) pushTo(commits, commitOf(record), record)
  }
  for (const records of commits.values()) {
    records.forEach((record, index) => {
      const next = records[index + 1]
      record.quote = next?.type === 'quote' && next.clock === record.clock + 1 ? unrefused(next) : undefined
    })
  }
  return commits
}

/** A copy that does not count as removed. */
const unrefused = (record: StoredRecord): StoredRecord => Object.create(record, { gone: { value: undefined } })

/** Oldest first. They stay, across reloads, until they are retried, dismissed, erased or crowded out. */
export async function refusedWrites(memory: AnyMemory): Promise<RefusedWrite[]> {
  const replica = replicaOf(memory)
  const describe = (claim: StoredRecord) => describeClaim(replica.owns(claim) ? replica.read(claim) : claim)
  return Array.from(await copiesOf(memory), ([id, records]) => {
    const { code = '', message = '' } = replica.ledger.refusalOf(id) ?? {}
    const claims = records.filter(({ type }) => type === 'claim').map(describe)
    const otherRecords = records.map(({ type }) => type).filter((type) => !['claim', 'quote', CHUNK].includes(type))
    return { id, code, message, claims, otherRecords }
  })
}

/**
 * Writes a refused commit again, for when the grant has changed or with a lower `source`. It keeps
 * its `saidAt` and what it had read, so it does not undo what was said since.
 */
export async function retryRefused(
  memory: AnyMemory,
  id: string,
  { source }: { source?: Source } = {},
): Promise<Receipt> {
  if (source !== undefined && !SOURCES.includes(source))
    fail('invalid_argument', `source is ${quote(String(source))}; give "stated", "observed" or "inferred".`)
  const records =
    (await copiesOf(memory)).get(id) ?? fail('not_found', `This device keeps no refused commit ${quote(String(id))}.`)
  const replica = replicaOf(memory)
  const receipt = replica.commit(({ staging }) =>
    stageCopies(replica.ledger, staging, records, ({ saidAt, fields: { src } }) => ({
      at: staging.now,
      said: saidAt,
      src: source && src !== undefined ? SOURCES.indexOf(source) : src,
    })),
  )
  // The copy goes only once its successor is safe.
  if (linkOf(memory).disk) await receipt.saved()
  await dismissRefused(memory, id)
  return receipt
}

/** Deletes this device's copy of a refused commit. */
export async function dismissRefused(memory: AnyMemory, id: string): Promise<void> {
  const { disk, refusals } = linkOf(memory)
  replicaOf(memory).assertOpen()
  refusals.drop(id)
  await disk
    ?.run((storage) => refusals.save(storage))
    .catch((cause) => Promise.reject(asError(cause, 'storage_failed', 'The storage failed')))
}
