// The server's part of an erasure whose writer lacked history.

import { rangesToPrune } from '../format/commits.js'
import { hashText } from '../format/ids.js'
import { offsetOf } from '../format/offset.js'
import { type Commit, firstIdOf, type StoredRecord } from '../format/record.js'
import type { SystemValues, Tags } from '../format/record-format.js'
import { bareIdIn, subjects, subjectsOf, subjectsOfThread, threadNamedBy } from '../format/subjects.js'
import { citedAs, messagesCitedAs, UNIQUE_ID_LENGTH } from '../ledger/citations.js'
import { bucketOf, EraseMarkers, tagsOf } from '../ledger/erase-markers.js'
import { reachOf } from '../ledger/erase-reach.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Writer } from '../ledger/writer.js'
import { EraseOrder } from '../reissue/order.js'
import { TAGS_PER_MARKER } from '../replica/draft.js'
import {
  byBareId,
  citedBy,
  joined,
  marking,
  namedByAClear,
  ofMessage,
  type Plan,
  settle,
  unplaced,
} from './erase-plan.js'

type Marker = SystemValues['erase']

const bucketsIn = (tags: Tags) => tags.map(([bucket]) => bucket)

/** An erasure that is yet to be carried out, and what can be told of it from the records that it meets. */
class Unfinished {
  readonly ledger: Ledger
  readonly first: StoredRecord
  readonly value: Marker
  private readonly markers = new EraseMarkers()
  private readonly tags: Tags

  constructor(ledger: Ledger, markers: readonly StoredRecord[]) {
    this.ledger = ledger
    this.first = markers[0] as StoredRecord
    this.value = this.first.value as Marker
    for (const marker of markers) this.markers.add(marker)
    this.tags = markers.flatMap(({ value }) => (value as Marker).tags)
  }

  names(subject: string): boolean {
    return this.markers.naming([subject]).length > 0
  }

  takes(thread: string, id: string): boolean {
    return this.names(subjects.thread(thread)) || this.names(subjectsOfThread(thread).message(id))
  }

  /** What it kills, but for the messages that were said after it, which will be written again. */
  reached(): StoredRecord[] {
    const order = new EraseOrder(this.ledger, [], -1)
    return this.ledger
      .inBuckets(bucketsIn(this.tags))
      .filter((record) => this.markers.kills(record))
      .filter((record) => record.type !== 'message' || !order.isAfter(this.first, record))
  }

  /** The bare ids that the tags stand for, of those that some record here names. */
  idsIn(tags: Tags = [], citers: readonly StoredRecord[] = []): string[] {
    const wanted = new Set(tags.map(([, tag]) => tag))
    const named = tags.length ? this.ledger.inBuckets(bucketsIn(tags)).concat(citers).flatMap(subjectsOf) : []
    const isWanted = (id: string) => wanted.has(hashText(this.value.salt + subjects.message(id)))
    return [...new Set(named.flatMap((subject) => bareIdIn(subject) ?? []))].filter(isWanted)
  }
}

/** The messages that it takes by their thread, and those that it would take if the app did not keep them itself. */
function messagesOf(erasure: Unfinished, reached: readonly StoredRecord[]): [thread: string, id: string][] {
  const { ledger, value } = erasure
  const stored = reached.flatMap((record): [string, string][] => {
    const id = record.type === 'message' && citedAs(record)
    return id && erasure.takes(record.topic, id) ? [[record.topic, id]] : []
  })
  const absent = erasure.idsIn(value.rest?.unheld).filter((id) => !messagesCitedAs(ledger, id).length)
  const threadOf = (id: string) =>
    ledger
      .inBuckets([bucketOf(subjects.message(id))])
      .flatMap(subjectsOf)
      .map(threadNamedBy)
      .find((thread) => thread && erasure.takes(thread, id))
  return stored.concat(absent.map((id) => [threadOf(id) ?? '', id]))
}

function ofCited(erasure: Unfinished, reached: readonly StoredRecord[]): Plan {
  const { ledger, value } = erasure
  const planner = { ledger, isPartial: false }
  const ids = new Set(erasure.idsIn(value.rest?.cited, reached))
  const ofStored = citedBy(planner, reached, (id) => ids.has(id))
  for (const { fields } of reached) for (const id of fields.ev?.messages ?? []) ids.delete(id)
  // A claim that was erased before it was sent cannot say which thread it meant.
  const ofUnsent = [...ids].flatMap((id) => {
    const messages = messagesCitedAs(ledger, id)
    return messages.length ? messages.map(({ topic }) => ofMessage(planner, topic, id)) : marking(byBareId(id))
  })
  return joined([ofStored, ...ofUnsent])
}

/** What a replica with the whole history would have planned beside the erasure's own subjects. */
function planRest(erasure: Unfinished): Plan & { names: string[] } {
  const { ledger, value } = erasure
  if (value.all) return { ...marking([]), names: namedByAClear(ledger) }
  const planner = { ledger, isPartial: false, citingFacts: value.rest?.citing }
  const reached = erasure.reached()
  const names: string[] = []
  const plans = messagesOf(erasure, reached).map(([thread, id]) => {
    const plan = unplaced(planner, thread, id)
    // The erasure kills all that has this subject. To kill it again would take what its writer says next under that id.
    const placed = subjectsOfThread(thread).message(id)
    if (thread && plan.subjects.includes(placed)) names.push(placed)
    return { ...plan, subjects: plan.subjects.filter((subject) => subject !== placed) }
  })
  const plan = settle(ledger, joined([...plans, ofCited(erasure, reached)]))
  return { ...plan, subjects: reachOf(ledger, plan.subjects).subjects, names }
}

export const isUnfinished = ({ records }: Commit): boolean =>
  records.some(({ type, value }) => type === 'erase' && (value as Marker).rest)

/**
 * Call it just before adding a commit, as it reads what the commit is about to erase. If that is an erasure whose
 * writer lacked history, it returns what to call just after, which writes the commits that complete it. Add
 * each lot before taking the next.
 */
export function restOfErasure(
  ledger: Ledger,
  commit: Commit,
): ((writer: Writer, now: number) => Iterable<Commit[]>) | undefined {
  if (!isUnfinished(commit)) return undefined
  const erasure = new Unfinished(
    ledger,
    commit.records.filter(({ type }) => type === 'erase'),
  )
  const plan = planRest(erasure)
  const newAmong = (all: readonly string[]) => [...new Set(all)].filter((subject) => !erasure.names(subject))
  const [killed, named] = [newAmong(plan.subjects), newAmong(plan.names)]
  const { salt, rest: { unheld = [], unique } = {} } = erasure.value
  // A generated id that nothing here names is not known, but its tags are.
  const unknown = unique && !erasure.idsIn(unheld).length ? unheld : []
  const [tags, names] = [[...unknown, ...tagsOf(killed, salt)], tagsOf(named, salt)]
  return function* (writer, now) {
    yield* completions(ledger, erasure.first, { tags, names }, writer, now)
    for (const ranges of rangesToPrune(plan.strays.filter(({ gone }) => !gone)))
      yield writer.write(ledger, now, [{ t: 'prune', v: { ranges, erases: true } }])
  }
}

/** What `restOfErasure` would write for messages of an erased thread, whose ids nothing that outlives them names. */
export function restOfPlain(
  ledger: Ledger,
  first: StoredRecord,
  messages: readonly (readonly [id: string, thread: string])[],
): (writer: Writer, now: number) => Iterable<Commit[]> {
  const { salt, rest } = first.value as Marker
  const killed = messages.flatMap(([id]) => (id.length >= UNIQUE_ID_LENGTH ? byBareId(id, rest?.citing) : []))
  const named = messages.flatMap(([id, thread]) =>
    id.length < UNIQUE_ID_LENGTH ? subjectsOfThread(thread).message(id) : [],
  )
  return (writer, now) =>
    completions(ledger, first, { tags: tagsOf(killed, salt), names: tagsOf(named, salt) }, writer, now)
}

function* completions(
  ledger: Ledger,
  first: StoredRecord,
  { tags, names }: { tags: Tags; names: Tags },
  writer: Writer,
  now: number,
): Iterable<Commit[]> {
  const { salt, seen } = first.value as Marker
  for (let start = 0; start < Math.max(tags.length, names.length); start += TAGS_PER_MARKER / 2) {
    const lotOf = (all: Tags) => all.slice(start, start + TAGS_PER_MARKER / 2)
    const v = { salt, tags: lotOf(tags), names: lotOf(names), completes: firstIdOf(first), ...(seen && { seen }) }
    const commits = writer.write(ledger, now, [{ t: 'erase', v, said: first.saidAt }])
    // It is dated as the erasure is, so that the same records count as said after it.
    for (const marker of commits[commits.length - 1]?.records ?? [])
      marker.offset = offsetOf(first.offset.low, first.offset.high)
    yield commits
  }
}
