// A message's id is unique only within its thread. These work out which thread's message a record means.

import { isObject } from '../base/json.js'
import type { StoredRecord } from '../format/record.js'
import { subjects, subjectsOfThread, threadNamedBy, threadScope, withdraws } from '../format/subjects.js'
import { bucketOf, completedBy } from './erase-markers.js'
import type { Ledger } from './ledger.js'

/** The id of a message or a note, by which evidence cites it. */
export function citedAs({ type, value }: StoredRecord): string | undefined {
  return (type === 'message' || type === 'note') && isObject(value) && typeof value.id === 'string'
    ? value.id
    : undefined
}

/** The messages, of any thread, and the notes that have this id. */
export function recordsCitedAs(ledger: Ledger, id: string): StoredRecord[] {
  return ledger.nearSubjects([subjects.message(id)]).filter((record) => citedAs(record) === id)
}

export const messagesCitedAs = (ledger: Ledger, id: string): StoredRecord[] =>
  recordsCitedAs(ledger, id).filter(({ type }) => type === 'message')

const NONE: readonly string[] = []
const lists = new WeakMap<readonly string[], { subjects: Set<string>; threads: string[] }>()

/** A summary lists thousands of messages, and erasing its thread asks after each. */
function aboutOf({ fields: { about = NONE } }: StoredRecord) {
  const known = lists.get(about) ?? {
    subjects: new Set(about),
    threads: [...new Set(about.flatMap((subject) => threadNamedBy(subject) ?? []))],
  }
  if (about.length > 16) lists.set(about, known)
  return known
}

export const repeats = (record: StoredRecord, id: string): boolean => aboutOf(record).subjects.has(subjects.message(id))

export const cites = (record: StoredRecord, id: string): boolean =>
  !withdraws(record) && !!record.fields.ev?.messages?.includes(id)

/** The threads in which the record itself places a message. None on records of the first release. */
export function placesOf(record: StoredRecord, id: string): string[] {
  const about = aboutOf(record)
  return about.threads.filter((thread) => {
    const own = subjectsOfThread(thread)
    return about.subjects.has(own.message(id)) || about.subjects.has(own.citing(id))
  })
}

/** What the record tells of the message that it means, best first. */
function cluesIn(record: StoredRecord, near: string | undefined): ((message: StoredRecord) => boolean)[] {
  const named = aboutOf(record).threads
  const words = record.type === 'quote' ? record.value : record.evidence?.quote
  const clues: ReturnType<typeof cluesIn> = []
  if (named.length) clues.push(({ topic }) => named.includes(topic))
  if (typeof words === 'string')
    clues.push(({ value }) => JSON.stringify(value).includes(JSON.stringify(words).slice(1, -1)))
  if (near !== undefined || record.topic.startsWith(threadScope('')))
    clues.push(({ topic }) => topic === near || threadScope(topic) === record.topic)
  return clues
}

/**
 * The threads whose message with this id the record repeats or cites: several where it could be any of them, and
 * none where nothing tells. `near` is a thread that its writer was in, and `gone` a message that has just left.
 */
export function threadsMeant(
  ledger: Ledger,
  record: StoredRecord,
  id: string,
  near?: string,
  gone?: StoredRecord,
): string[] {
  if (record.type === 'message' && citedAs(record) === id) return [record.topic]
  const placed = placesOf(record, id)
  if (placed.length) return placed
  let messages = messagesCitedAs(ledger, id)
  if (gone) messages.push(gone)
  for (const fits of [({ commit }: StoredRecord) => commit === record.commit, ...cluesIn(record, near)])
    if (messages.length > 1 && messages.some(fits)) messages = messages.filter(fits)
  return messages.length ? [...new Set(messages.map(({ topic }) => topic))] : aboutOf(record).threads
}

/** Whether the record may mean another message with this id than those held: one that is elided, and fits it better. */
export function mayMeanElided(ledger: Ledger, record: StoredRecord, id: string, near?: string): boolean {
  if (!ledger.elided || citedAs(record) === id || placesOf(record, id).length) return false
  const [index, size] = record.fields.c ?? [0, 1]
  const isWhole = !ledger.elidedIn([[record.writer, record.clock - index, size]]).length
  const clues = cluesIn(record, near)
  return !messagesCitedAs(ledger, id).some(
    (message) => message.commit === record.commit || (isWhole && clues.every((fits) => fits(message))),
  )
}

/** The records whose evidence names the thread's message, or may. */
export function recordsCiting(ledger: Ledger, thread: string, id: string): StoredRecord[] {
  const citing = ledger.inBuckets([bucketOf(subjects.citing(id))])
  return citing.filter((record) => cites(record, id) && mayMean(ledger, record, thread, id))
}

export function mayMean(ledger: Ledger, record: StoredRecord, thread: string, id: string): boolean {
  const threads = threadsMeant(ledger, record, id)
  return !threads.length || threads.includes(thread)
}

/** A message that evidence cites, and the threads that it may be in. */
export type Citation = { readonly id: string; readonly threads: readonly string[] }

/** An id this long is taken to be generated, and so not to recur in a thread that this replica has yet to see. */
export const UNIQUE_ID_LENGTH = 12

/** The subjects that can mean no other message. */
export const subjectsSinglingOut = ({ id, threads }: Citation): string[] => [
  ...(id.length >= UNIQUE_ID_LENGTH ? [subjects.message(id)] : []),
  ...threads.map((thread) => subjectsOfThread(thread).message(id)),
]

/** The markers that show a message to be erased. One that is merely absent may be on its way, or kept by the app. */
export function erasersOf(ledger: Ledger, cited: Citation): StoredRecord[] {
  if (ledger.markers.isEmpty) return []
  const { id, threads } = cited
  const markers = ledger.markers.naming(subjectsSinglingOut(cited))
  const isMeant = ({ type, topic }: StoredRecord) => type !== 'message' || !threads.length || threads.includes(topic)
  if (!markers.length || recordsCitedAs(ledger, id).some(isMeant)) return []
  return markers.concat(markers.flatMap((marker) => ledger.get(completedBy(marker) ?? '') ?? []))
}

/** For `about`, on a record that holds the words of these messages. */
export const subjectsRepeating = (cited: readonly Citation[]): string[] => [
  ...new Set(
    cited.flatMap(({ id, threads }) =>
      threads.length ? threads.flatMap((thread) => subjectsOfThread(thread).repeating([id])) : subjects.message(id),
    ),
  ),
]

/** What a record's `about` must gain for an erasure within a thread to reach it, as one by the bare id would. */
export function subjectsPlacing(record: StoredRecord, cited: readonly Citation[]): string[] {
  const citing = (withdraws(record) ? [] : cited).flatMap(({ id, threads }) =>
    threads.map(subjectsOfThread).flatMap((own) => [own.citingAny, own.citing(id)]),
  )
  return citing.concat(subjectsRepeating(cited.filter(({ id }) => repeats(record, id))))
}
