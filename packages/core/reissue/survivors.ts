import { isChunk, ownerOf } from '../format/chunks.js'
import { THREAD_INFO } from '../format/listing.js'
import { firstIdOf, type StoredRecord } from '../format/record.js'
import { isContent } from '../format/record-format.js'
import { subjects, subjectsOfThread, threadScope } from '../format/subjects.js'
import { citedAs, placesOf } from '../ledger/citations.js'
import { stands } from '../ledger/files.js'
import type { Ledger } from '../ledger/ledger.js'
import { type EraseOrder, isFromUser } from './order.js'

/** A guess may echo what was erased. A message's role says more than its source. */
const isFirstHand = ({ type, rank }: StoredRecord) => type === 'message' || rank > 0

/** A title may repeat its thread. So info survives only if it names nothing beyond the messages that do. */
function infoOf(survivors: readonly StoredRecord[], later: readonly StoredRecord[]): StoredRecord[] {
  const alive = new Set(survivors.flatMap(({ type, fields }) => (type === 'message' && fields.about) || []))
  return later.filter(({ fields }) => fields.about?.every((subject) => alive.has(subject)))
}

/** Tells whether a record is a chunk of one of the messages. */
function goesWith(messages: readonly StoredRecord[]): (record: StoredRecord) => boolean {
  const owners = new Set(messages.map(firstIdOf))
  return (record) => isChunk(record) && owners.has(ownerOf(record))
}

/** What another record would name in `about` if it repeated this one. */
export function namesOf(record: StoredRecord): string[] {
  if (record.type === 'claim') return [subjects.derived(record.key, record.topic)]
  const id = citedAs(record)
  if (!id) return []
  return record.type === 'message' ? subjectsOfThread(record.topic).repeating([id]) : [subjects.message(id)]
}

/**
 * Of records that markers kill, those that were stated or observed after every one of those markers. `returning` are
 * records that are only set aside.
 */
export function saidAfterErasure(
  ledger: Ledger,
  order: EraseOrder,
  killed: readonly StoredRecord[],
  returning?: ReadonlySet<StoredRecord>,
  killersOf = (record: StoredRecord) => ledger.markers.killersOf(record),
): StoredRecord[] {
  const isLater = (record: StoredRecord, as = record) => killersOf(record).every((marker) => order.isAfter(marker, as))
  const isNoEcho = (record: StoredRecord) => isFirstHand(record) || order.sawCopiesOf(killersOf(record), record)
  const later = new Set(
    killed.filter((record) => isContent(record) && record.type !== THREAD_INFO && isNoEcho(record) && isLater(record)),
  )
  // Erasing a thread takes a quote and leaves its claim. A quote cannot stand alone, so the claim is written again too.
  const requoted = killed.flatMap((quote) => {
    const citer = quote.type === 'quote' ? order.citerOf(quote) : undefined
    const isGone = citer?.gone === 'pruned' || (citer?.gone === 'erased' && !returning?.has(citer))
    const stands = citer && !isGone && !killersOf(citer).length
    return stands && isLater(quote, citer) ? [citer, quote] : []
  })
  if (!later.size) return requoted
  const dead = new Set(killed.filter((record) => !later.has(record)).flatMap(namesOf))

  const repeatsDead = (record: StoredRecord) => {
    if (isFromUser(record)) return false
    // A note lists the thread of the message that it cites, but repeats no other message there.
    const threads = (record.fields.ev?.messages ?? []).flatMap((id) => placesOf(record, id))
    const own = namesOf(record).concat(threads.map(subjects.thread))
    const isInDoubt = !killersOf(record).every((marker) => order.isNew(marker))
    // A text is stored as the lines that changed, which make no sense without those before them.
    if (record.op === 'line' && (isInDoubt || dead.has(own[0] as string))) return true
    const mayBeDead = (subject: string) =>
      isInDoubt && subjects.isDerived(subject) && ledger.markers.latestAbout([subject]).length > 0
    return (record.fields.about ?? []).some(
      (subject) =>
        subject === subjects.everything || (!own.includes(subject) && (dead.has(subject) || mayBeDead(subject))),
    )
  }
  const survivors = [...later].filter((record) => !repeatsDead(record))
  const laterInfo = killed.filter((record) => record.type === THREAD_INFO && isLater(record))
  return survivors
    .concat(infoOf(survivors, laterInfo), killed.filter(goesWith(survivors)))
    .flatMap((record) => (record.quote && isLater(record.quote, record) ? [record, record.quote] : record))
    .concat(requoted)
}

/** Each of these says that a note, a message or a call has been made into facts, in its own commit. */
const MARKS = ['consolidated', 'derivation', 'tool-call']

/**
 * Without its mark, work is done again, which is how the guesses in it come back. So a mark survives only if that
 * would repeat a fact that survives, or bring back one that had already been erased or pruned.
 */
export function marksToKeep(
  ledger: Ledger,
  order: EraseOrder,
  killed: readonly StoredRecord[],
  survivors: readonly StoredRecord[],
): StoredRecord[] {
  const kept = new Set(survivors.map(({ commit }) => commit))
  const counts = new Map<string, number>()
  for (const { commit } of killed) counts.set(commit, (counts.get(commit) ?? 0) + 1)
  return killed.filter((mark) => {
    if (!MARKS.includes(mark.type)) return false
    const [index, size] = mark.fields.c ?? [0, 1]
    const held = ledger.within([mark.writer, mark.clock - index, size]).length
    const hadLost = (counts.get(mark.commit) ?? 0) + held < size
    const isLater = ledger.markers.killersOf(mark).every((marker) => order.isAfter(marker, mark))
    return isLater && (hadLost || kept.has(mark.commit))
  })
}

/**
 * A thread is pruned whole, as idle. So if a message of it is left, it was resumed where the pruner could not see
 * that, and its messages, files, summaries, info and own facts are wanted after all. `spared` are the records that outlast an erasure.
 */
export function ofResumedThreads(
  ledger: Ledger,
  pruned: readonly StoredRecord[],
  spared: readonly StoredRecord[],
  resumes: (message: StoredRecord) => boolean,
): StoredRecord[] {
  const isOfPruned = goesWith(pruned)
  // Where a released device has pruned a message, its chunks go later, and it may have been written again by then.
  const isOwned = (record: StoredRecord) => isOfPruned(record) || (isChunk(record) && stands(ledger, ownerOf(record)))
  const threads = new Set(
    pruned.flatMap((record) => (record.type === 'message' || isOwned(record) ? record.topic : [])),
  )
  const returning = spared.filter(({ type, gone }) => type === 'message' && gone === 'erased')
  const leftIn = (id: string) => returning.filter(({ topic }) => topic === id).concat(ledger.records('message', id))
  const resumed = new Set([...threads].filter((id) => leftIn(id).some(resumes)))
  const scopes = new Set([...resumed].map(threadScope))
  const belongs = ({ type, topic }: StoredRecord) =>
    type === 'claim' ? scopes.has(topic) : ['message', 'summary', THREAD_INFO].includes(type) && resumed.has(topic)
  const later = new Set(spared)
  const isKept = (record: StoredRecord) => record.gone === 'pruned' && (later.has(record) || !ledger.isErased(record))
  return pruned
    .filter((record) => (belongs(record) || (isOwned(record) && resumed.has(record.topic))) && isKept(record))
    .flatMap((record) => (record.quote && isKept(record.quote) ? [record, record.quote] : record))
}

/** Tells whether a claim that stands has replaced a removed one. A copy of that would come back from under it. */
export function replacedCheck(ledger: Ledger): (record: StoredRecord) => boolean {
  const replaced = new Map<string, Set<string>>()
  return ({ type, topic, key, id }) => {
    if (type !== 'claim') return false
    const name = subjects.key(key, topic)
    const ids =
      replaced.get(name) ??
      new Set(ledger.claims(topic, key).flatMap((claim) => (claim.hasWindow ? [] : claim.replaces)))
    replaced.set(name, ids)
    return ids.has(id)
  }
}
