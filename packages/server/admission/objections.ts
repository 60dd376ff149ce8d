import {
  byteLength,
  type ErrorCode,
  isChunk,
  isDeletion,
  type Ledger,
  limits,
  positionOf,
  type Schema,
  type StoredRecord,
  SYSTEM_TYPES,
} from '../../core/index.js'
import { objectionToDeletion } from './deletions.js'
import type { Rights } from './rights.js'
import { fitsSchema } from './schema-fit.js'

/** Why a commit is not allowed. It goes into a refusal, which cannot be erased, so it names no key and no value. */
export interface Objection {
  readonly code: ErrorCode
  readonly message: string
  /** The record at fault, if it is one. */
  readonly record?: StoredRecord
}

export interface Rules {
  /** Left out where everything is allowed: with auth off, and for the app's own code. */
  readonly rights: Rights | undefined
  readonly schema: Schema | undefined
  readonly recordBytes: number
  /** The prunes whose elided clocks are known to hold nothing that the grant could not have written. */
  readonly examined?: ReadonlySet<StoredRecord> | undefined
}

/** A copy stands in for its original. Of other actors' records, only those of a pruned thread are anyone's to save. */
function speaksForAnother(ledger: Ledger, record: StoredRecord, rights: Rights): boolean {
  const { was, wasIn } = record.fields
  if ((!was && !wasIn) || rights.erasesAnything) return false
  const actorOf = (writer: number) => ledger.authorOf(writer).actor
  const own = actorOf(record.writer) ?? rights.grant.actor
  const isOfThread =
    record.type === 'claim' ? !!record.topic : ['message', 'summary', 'quote', 'thread', 'chunk'].includes(record.type)
  return [...(was ?? []), ...(wasIn ?? [])].some((id) => {
    const actor = actorOf(positionOf(id).writer) ?? own
    return actor !== own && !(isOfThread && ledger.has(id) && !ledger.get(id) && !ledger.isElided(positionOf(id)))
  })
}

function forbids(
  ledger: Ledger,
  record: StoredRecord,
  previous: StoredRecord | undefined,
  { rights, schema, examined }: Rules,
) {
  if (!rights) return undefined
  if (rights.grant.readOnly) return 'The grant is read-only.'
  if (speaksForAnother(ledger, record, rights)) return "The grant may not write another actor's records again."
  if (isDeletion(record)) return objectionToDeletion(ledger, record, rights, schema, examined?.has(record))
  // These only qualify the commit's other records.
  if (record.type === 'guard' || (record.type === 'quote' && previous?.fields.ev)) return undefined
  // A record's type keeps its meaning in every format.
  if (record.fields.t === 'unknown' && !rights.erasesAnything && SYSTEM_TYPES.has(JSON.parse(record.body).t))
    return 'The grant lacks the right "erase".'
  return rights.objectionTo(record, schema)
}

/** Checks the records of one commit, which need not be encoded yet, against the grant, the schema and the limits. */
export function objectionTo(ledger: Ledger, records: readonly StoredRecord[], rules: Rules): Objection | undefined {
  const { schema, recordBytes } = rules
  let previous: StoredRecord | undefined
  let bytes = 0
  for (const record of records) {
    if (record.type === 'refusal' || record.type === 'binding')
      return { code: 'forbidden', message: 'Only a server writes refusals and bindings.', record }
    const message = forbids(ledger, record, previous, rules)
    if (message) return { code: 'forbidden', message, record }
    if (schema && !fitsSchema(record, schema))
      return { code: 'invalid_value', message: "A value does not fit the server's schema.", record }
    const body = record.body || JSON.stringify(record.fields)
    if (body.length * 3 > recordBytes && byteLength(body) > recordBytes)
      return { code: 'limit_exceeded', message: `A record is over this server's ${recordBytes} bytes.`, record }
    if (!isChunk(record)) bytes += body.length
    previous = record
  }
  if (bytes > limits.commitBytes)
    return { code: 'limit_exceeded', message: `The commit is over ${limits.commitBytes} bytes; split it.` }
  return undefined
}
