import {
  byteLength,
  canonical,
  checkFields,
  checkName,
  erasersOf,
  fail,
  isObject,
  type Json,
  type Ledger,
  type Listing,
  listedIn,
  memoize,
  quote,
  type Receipt,
  type Replica,
  recordsCitedAs,
  type Source,
  subjects,
  subjectsOfThread,
  THREAD_INFO,
} from '../../core/index.js'
import { JOURNAL, MESSAGE } from '../messages/record-types.js'
import type { SetInfoOptions, ThreadChanges, ThreadDetails } from '../types.js'

const TITLE_LENGTH = 1024
const KEY_LENGTH = 128
const VALUE_BYTES = 4096
/** A cleared key counts, as every page of the list carries the record that cleared it. */
const MOST_KEYS = 100
/** Starts the field of a metadata key. It sorts last, so a listing that is over its limit keeps the other fields. */
const METADATA = '~'

type Fields = Listing['fields']
type Write = readonly [field: string, to: Json | undefined]

const NO_FIELDS: Fields = []
const fieldsOf = (ledger: Ledger, thread: string) => listedIn(ledger, thread)?.listing.fields ?? NO_FIELDS
const keysIn = (fields: Fields) => fields.map(({ field }) => field).filter((field) => field.startsWith(METADATA))

function readDetails(ledger: Ledger, fields: Fields): ThreadDetails {
  const details: { -readonly [Name in keyof ThreadDetails]: ThreadDetails[Name] } = {}
  const metadata: [string, Json][] = []
  for (const { field, id } of fields) {
    const { to } = (ledger.get(id)?.value ?? {}) as { to?: Json }
    if (field === 'title' && typeof to === 'string') details.title = to
    else if ((field === 'archived' || field === 'pinned') && to === true) details[field] = to
    else if (field.startsWith(METADATA) && to !== undefined) metadata.push([field.slice(1), to])
  }
  if (metadata.length) details.metadata = Object.freeze(Object.fromEntries(metadata))
  return Object.freeze(details)
}

const readerOf = /* @__PURE__ */ memoize((ledger: Ledger) => memoize((fields: Fields) => readDetails(ledger, fields)))

export const detailsOf = (ledger: Ledger, thread: string): ThreadDetails => readerOf(ledger)(fieldsOf(ledger, thread))

function metadataWrites(metadata: ThreadChanges['metadata'], held: readonly string[]): Write[] {
  if (metadata === undefined) return []
  if (metadata === null) return held.map((field) => [field, undefined])
  const given = canonical(metadata, 'metadata')
  if (!isObject(given)) return fail('invalid_argument', 'metadata must be an object, or null to clear it.')
  const writes = Object.entries(given).map(([key, to]): Write => {
    if (key.length > KEY_LENGTH)
      fail('limit_exceeded', `The metadata key ${quote(key)} is over ${KEY_LENGTH} characters.`)
    if (byteLength(JSON.stringify(to)) > VALUE_BYTES)
      fail('limit_exceeded', `The metadata under ${quote(key)} is over ${VALUE_BYTES} bytes.`)
    return [METADATA + key, (to as Json) ?? undefined]
  })
  if (new Set([...held, ...writes.map(([field]) => field)]).size > Math.max(MOST_KEYS, held.length))
    fail('limit_exceeded', `A thread's metadata can have ${MOST_KEYS} keys, counting those that were cleared.`)
  return writes
}

function writesFor(changes: ThreadChanges, fields: Fields): Write[] {
  const { title, metadata } = checkFields(changes, ['title', 'archived', 'pinned', 'metadata'], "A thread's info")
  const writes: Write[] = []
  if (typeof (title ?? '') !== 'string') fail('invalid_argument', 'title must be a string, or null to clear it.')
  if (title && title.length > TITLE_LENGTH) fail('limit_exceeded', `The title is over ${TITLE_LENGTH} characters.`)
  if (title !== undefined) writes.push(['title', title ?? undefined])
  for (const field of ['archived', 'pinned'] as const) {
    if (typeof (changes[field] ?? false) !== 'boolean') fail('invalid_argument', `${field} must be true or false.`)
    if (changes[field] !== undefined) writes.push([field, changes[field] || undefined])
  }
  return writes.concat(metadataWrites(metadata, keysIn(fields)))
}

/** All whose erasure takes the message. Fails if it is gone, as what was made from it would then outlive it. */
function subjectsOfSource(ledger: Ledger, thread: string, id: string): readonly string[] {
  const own = subjectsOfThread(thread).repeating([checkName(id, 'A message id in madeFrom')])
  const message = recordsCitedAs(ledger, id).find(({ type, topic }) => type === MESSAGE && topic === thread)
  if (message) return own.concat(message.fields.about ?? [])
  if (erasersOf(ledger, { id, threads: [thread] }).length)
    fail('erased', `The message ${quote(id)} has been erased, so nothing that was made from it is stored.`)
  const isKeptByApp = !ledger.records(MESSAGE, thread).length && ledger.records(JOURNAL, thread).length
  if (isKeptByApp) return own
  if (ledger.elided) fail('not_loaded', `madeFrom names ${quote(id)}, which is not loaded. Await thread.loadEarlier().`)
  return fail('not_found', `madeFrom names ${quote(id)}, which is not among this thread's messages.`)
}

/** The time, unless that would not beat a write that this one has seen. */
const nextOrder = (replica: Replica, fields: Fields) =>
  Math.min(Math.max(replica.now(), ...fields.map((seen) => seen.n + 1)), Number.MAX_SAFE_INTEGER)

/** A field that is the library's own, and the id of the record that holds it. */
export function fieldOf(
  ledger: Ledger,
  thread: string,
  name: string,
): { id: string; to: Json | undefined } | undefined {
  const id = fieldsOf(ledger, thread).find(({ field }) => field === name)?.id
  return id === undefined ? undefined : { id, to: (ledger.get(id)?.value as { to?: Json } | undefined)?.to }
}

/** `fuller` is a value that stands over it, until one of its subjects is erased. */
export function setField(
  replica: Replica,
  thread: string,
  field: string,
  to: object,
  {
    fuller,
    source,
  }: { fuller?: { to: object; about: readonly string[] | undefined } | undefined; source?: Source } = {},
): Receipt {
  const n = nextOrder(replica, fieldsOf(replica.ledger, thread))
  const own = [subjects.thread(thread)]
  return replica.commit((draft) => {
    draft.record(THREAD_INFO, { n, field, to }, { topic: thread, about: own, source })
    if (fuller)
      draft.record(THREAD_INFO, { n: n + 1, field, to: fuller.to }, { topic: thread, about: fuller.about ?? own })
  })
}

export function setInfo(
  replica: Replica,
  thread: string,
  changes: ThreadChanges,
  options: SetInfoOptions = {},
): Receipt {
  const { ledger } = replica
  const { madeFrom = [] } = checkFields(options, ['madeFrom'], "setInfo's options")
  if (!Array.isArray(madeFrom)) fail('invalid_argument', 'madeFrom must be a list of message ids.')
  const fields = fieldsOf(ledger, thread)
  const writes = writesFor(changes, fields)
  const own = [subjects.thread(thread)]
  const repeating = [...new Set(own.concat(madeFrom.flatMap((id) => subjectsOfSource(ledger, thread, id))))]
  const n = nextOrder(replica, fields)
  return replica.commit((draft) => {
    for (const [field, to] of writes) {
      const holdsWords = to !== undefined && field !== 'archived' && field !== 'pinned'
      draft.record(THREAD_INFO, { n, field, to }, { topic: thread, about: holdsWords ? repeating : own })
    }
  })
}
