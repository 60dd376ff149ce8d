import { getOrAdd, pushTo } from '../base/groups.js'
import { isObject } from '../base/json.js'
import { covers, frontierCovers, idOf, type Position, positionOf, type Vector, vectorOf } from '../format/ids.js'
import { firstIdOf, type StoredRecord } from '../format/record.js'
import type { SystemValues } from '../format/record-format.js'
import { withdraws } from '../format/subjects.js'
import { citedAs, placesOf, recordsCitedAs } from '../ledger/citations.js'
import { completedBy } from '../ledger/erase-markers.js'
import type { Ledger } from '../ledger/ledger.js'
import { linksIn } from './references.js'

export const isFromUser = ({ type, value }: StoredRecord) =>
  type === 'message' && isObject(value) && value.role === 'user'

/** Where a record was first written, if it is a copy. What completes an erasure counts as a copy of it. */
function originOf(record: StoredRecord) {
  const first = record.fields.was ? firstIdOf(record) : completedBy(record)
  return first ? positionOf(first) : record
}

const saw = (record: StoredRecord, erasure: Position) => frontierCovers(record.fields.saw ?? [], erasure)

/** Tells whether a record came before or after an erasure that its writer had not seen. */
export class EraseOrder {
  private readonly ledger: Ledger
  private readonly start: number
  /** The records that have just left the ledger, by id and by the id under which they are cited. */
  private readonly removed = new Map<string, StoredRecord>()
  private readonly citable = new Map<string, StoredRecord[]>()
  /** The messages among them that are copies, by each earlier id. */
  private readonly copied = new Map<string, StoredRecord>()
  private readonly seen = new Map<StoredRecord, Vector>()
  private readonly verdicts = new Map<StoredRecord, Map<StoredRecord, boolean>>()
  private readonly questions = new Map<StoredRecord, StoredRecord | undefined>()

  /** `start` is the ledger's size before the change that removed them. */
  constructor(ledger: Ledger, removed: Iterable<StoredRecord>, start: number) {
    this.ledger = ledger
    this.start = start
    for (const record of removed) {
      this.removed.set(record.id, record)
      if (record.type === 'message') for (const id of record.fields.was ?? []) this.copied.set(id, record)
      const id = citedAs(record)
      if (id) pushTo(this.citable, id, record)
    }
  }

  /** Whether all that the marker took is at hand. Otherwise a record may repeat what can no longer be examined. */
  isNew(marker: StoredRecord): boolean {
    return marker.arrival >= this.start
  }

  /** Whether whoever erased had the record, or an earlier copy of it. */
  wasSeenBy(marker: StoredRecord, record: StoredRecord): boolean {
    return this.hadSeen(marker, originOf(record)) || this.hadSeen(marker, record)
  }

  hadSeen(marker: StoredRecord, position: Position): boolean {
    const seen = getOrAdd(this.seen, marker, () => {
      const { writer, clock } = originOf(marker)
      return vectorOf([...((marker.value as SystemValues['erase']).seen ?? []), idOf(writer, clock)])
    })
    return covers(seen, position)
  }

  /** True only where that is beyond doubt, and also holds for what the record answers or cites. */
  isAfter(marker: StoredRecord, record: StoredRecord): boolean {
    const verdicts = getOrAdd(this.verdicts, marker, () => new Map())
    // False while it is being judged, which ends a ring of records that cite each other.
    if (!verdicts.has(record)) verdicts.set(record, false).set(record, this.judge(marker, record))
    return !!verdicts.get(record)
  }

  private judge(marker: StoredRecord, record: StoredRecord): boolean {
    if (this.wasSeenBy(marker, record) || record.fields.restores) return false
    const [first, own] = [originOf(marker), originOf(record)]
    // What a copy saw, it saw only when it was made.
    const knewOf = (erasure: Position) =>
      (own.writer === erasure.writer && own.clock > erasure.clock) || (own === record && saw(record, erasure))
    if (knewOf(marker)) return true
    // To know of a first try shows only when it was written. Once that was refused, it could repeat what had come back.
    const isLate = knewOf(first)
    if (record.type === 'message' && !isFromUser(record) && linksIn(record, 'up').length) {
      const question = this.questionOf(record)
      if (!question) return false
      return (isFromUser(question) || isLate) && this.isAfter(marker, question)
    }
    // To withdraw a claim, its writer must have come after it.
    if (withdraws(record) && this.withdrawsLater(marker, record)) return true

    const { at = 0, said = at, readAt = at, ev } = record.fields
    const cited = (ev?.messages ?? []).filter((id) => id !== citedAs(record)).map((id) => this.sourcesOf(record, id))
    const isOwnWords = (source: StoredRecord) => !citedAs(record) || !source.fields.ev?.messages?.length
    const isLater = (sources: StoredRecord[]) =>
      sources.length ? sources.some((one) => isOwnWords(one) && this.isAfter(marker, one)) : this.isNew(marker)
    if (!cited.every(isLater)) return false
    if (isLate) return true
    // A time that lies ahead of its own recording was read from another clock, whose offset is not known.
    if (readAt > at || (said > at && !cited.some((sources) => sources.length))) return false
    return Math.min(at, said, readAt) + record.offset.low > marker.saidAt + marker.offset.high
  }

  /** Two devices may each retry one refused erasure. Whoever had seen one copy had nothing left to echo of the other's. */
  sawCopiesOf(killers: readonly StoredRecord[], record: StoredRecord): boolean {
    const seen = this.ledger.markers
      .matching(record)
      .flatMap((marker) => (saw(record, marker) ? firstIdOf(marker) : []))
    return killers.length > 0 && killers.every((marker) => seen.includes(firstIdOf(marker)))
  }

  /** The record that a quote belongs to, if all the messages that it cites are there to be examined. */
  citerOf(quote: StoredRecord): StoredRecord | undefined {
    const id = idOf(quote.writer, quote.clock - 1)
    const citer = this.removed.get(id) ?? this.ledger.get(id)
    const isKnown =
      citer?.quote === quote && citer.fields.ev?.messages?.every((one) => this.sourcesOf(citer, one).length)
    return isKnown ? citer : undefined
  }

  /** Whether an erased record may have been said after every erasure that took it, so that its writer is to be told. */
  mayBeLater(record: StoredRecord, killers: readonly StoredRecord[] = this.ledger.markers.killersOf(record)): boolean {
    return killers.every((marker) => {
      if (this.wasSeenBy(marker, record)) return false
      // With no server that measures them, the two clocks are all there is to go by.
      if (record.offset.high === Infinity && marker.offset.high === Infinity) return record.recordedAt > marker.saidAt
      return record.recordedAt + record.offset.high >= marker.saidAt + marker.offset.low
    })
  }

  private withdrawsLater(marker: StoredRecord, claim: StoredRecord): boolean {
    return claim.replaces.some((id) => {
      const replaced = this.removed.get(id)
      return replaced && !withdraws(replaced) && replaced.arrival < claim.arrival && this.isAfter(marker, replaced)
    })
  }

  /**
   * The last user message before a reply, or else the thread's first message. Where nodes are missing it may be an
   * earlier one, which errs safely.
   */
  private questionOf(reply: StoredRecord): StoredRecord | undefined {
    const visited = new Set<StoredRecord>()
    let at: StoredRecord | undefined = reply
    const isStart = (node: StoredRecord) => isFromUser(node) || !linksIn(node, 'up').length
    while (at && !isStart(at) && !visited.has(at) && !this.questions.has(at)) {
      visited.add(at)
      at = this.above(at)
    }
    const question = at && (isStart(at) ? at : this.questions.get(at))
    for (const step of visited) this.questions.set(step, question)
    return question
  }

  /**
   * The nearest ancestor at hand. A slow reply whose question had left the thread names that first, and then the later
   * messages that it follows. Those say nothing of when it was asked, so with such a question missing there is none.
   */
  private above(node: StoredRecord): StoredRecord | undefined {
    const missing: string[] = []
    for (const id of linksIn(node, 'up')) {
      const found = this.removed.get(id) ?? this.ledger.find(id) ?? this.copied.get(id)
      if (!found) {
        missing.push(id)
        continue
      }
      const { writer, clock } = originOf(found)
      const mayBeOlder = (gone: string) =>
        positionOf(gone).writer === writer ? positionOf(gone).clock < clock : !!this.ledger.refusalOf(gone)
      return missing.some(mayBeOlder) ? undefined : found
    }
    return undefined
  }

  private sourcesOf(record: StoredRecord, id: string): StoredRecord[] {
    const threads = placesOf(record, id)
    return recordsCitedAs(this.ledger, id)
      .concat(this.citable.get(id) ?? [])
      .filter(({ type, topic }) => type !== 'message' || !threads.length || threads.includes(topic))
  }
}
