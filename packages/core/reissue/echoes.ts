// A marker names what repeats a claim only if the eraser held that claim. Where it did not, whoever holds both the
// claim and its echoes when the marker meets them erases the echoes by id.

import { rangesToPrune } from '../format/commits.js'
import { frontierCovers } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import { subjects, subjectsOfThread } from '../format/subjects.js'
import { citedAs, cites, placesOf, repeats, threadsMeant } from '../ledger/citations.js'
import type { Applied, Ledger } from '../ledger/ledger.js'
import { EraseOrder, isFromUser } from './order.js'
import { namesOf } from './survivors.js'

/** What names an erased message by its bare id, as the first release does, and would have gone had it named the thread. */
function unplacedEchoes(ledger: Ledger, { record: message, killers }: Echo, since: number): StoredRecord[] {
  const { topic } = message
  const id = citedAs(message)
  if (!id) return []
  const own = subjectsOfThread(topic)
  const takes = (...named: string[]) => ledger.markers.matchingAbout(named).some((one) => killers.includes(one))
  const naming = ledger
    .nearSubjects([subjects.message(id), subjects.citing(id)], since)
    .filter((record) => !placesOf(record, id).length)
  return naming.filter(
    (record) =>
      ((repeats(record, id) && takes(subjects.thread(topic), own.message(id))) ||
        (cites(record, id) && takes(own.citingAny, own.citing(id)))) &&
      threadsMeant(ledger, record, id, undefined, message).includes(topic),
  )
}

function directEchoes(ledger: Ledger, source: Echo, since: number): StoredRecord[] {
  if (source.record.type === 'message') return unplacedEchoes(ledger, source, since)
  return namesOf(source.record).flatMap((name) =>
    ledger.nearSubjects([name], since).filter(({ fields }) => fields.about?.includes(name)),
  )
}

export interface Echo {
  readonly record: StoredRecord
  /** The markers that took what it repeats. */
  readonly killers: readonly StoredRecord[]
}

/** The records that outlived a change, and repeat at any remove what it erased for good. Call it after `rescue`. */
export function echoesOf(ledger: Ledger, { removed, start }: Pick<Applied, 'removed' | 'start'>): Echo[] {
  // With nothing new, these came back from a disk or a server only to be removed again.
  if (!removed.length || ledger.size === start) return []
  const order = new EraseOrder(ledger, removed, start)
  const arrived = ledger.records('erase').filter((marker) => order.isNew(marker))
  const sources: Echo[] = removed
    .filter((record) => record.gone === 'erased' && !ledger.reissues.ofRecord(record.id).length)
    .map((record) => ({ record, killers: ledger.isErased(record) ? ledger.markers.killersOf(record) : arrived }))
  const echoes = new Map<StoredRecord, Echo>()
  const visited = new Set<string>()
  for (const { record: source, killers } of sources) {
    // What was dead on arrival was never read here, so only what came with it can repeat it.
    const wasHeld = source.arrival < start
    const names = namesOf(source)
    const visit = JSON.stringify([names, wasHeld, killers.map(({ id }) => id)])
    if (!names.length || !killers.length || visited.has(visit)) continue
    visited.add(visit)
    if (wasHeld && source.type !== 'message') ledger.markers.noteTaken(killers, names)
    const cameAfter = (record: StoredRecord, marker: StoredRecord) =>
      (record.writer === marker.writer && record.clock > marker.clock) ||
      frontierCovers(record.fields.saw ?? [], marker) ||
      (isFromUser(record) && order.isAfter(marker, record))
    for (const record of directEchoes(ledger, { record: source, killers }, wasHeld ? 0 : start)) {
      if (echoes.has(record) || record.arrival < start !== wasHeld) continue
      if (killers.every((marker) => cameAfter(record, marker))) continue
      const echo = { record, killers }
      echoes.set(record, echo)
      sources.push(echo)
    }
  }
  return [...echoes.values()]
}

/** The fields of the records that erase them. */
export const prunesOfEchoes = (echoes: readonly Echo[]) =>
  rangesToPrune(echoes.map(({ record }) => record)).map((ranges) => ({
    t: 'prune',
    v: { ranges, erases: true, echoes: true },
  }))
