import { pushTo } from '../base/groups.js'
import type { Commit, StoredRecord } from '../format/record.js'
import { isContent } from '../format/record-format.js'
import { EraseMarkers } from '../ledger/erase-markers.js'
import type { Ledger } from '../ledger/ledger.js'
import { EraseOrder } from './order.js'
import { type Rescuer, reissue } from './rescue.js'
import { replacedCheck, saidAfterErasure } from './survivors.js'

/** By writer, the records of whole commits that wait behind a gap. */
export function strandedIn(waiting: readonly Commit[]): Map<number, StoredRecord[]> {
  const stretches: { writer: number; from: number; to: number; records: StoredRecord[] }[] = []
  for (const { writer, clock, size, records } of waiting) {
    const last = stretches[stretches.length - 1]
    if (last?.writer !== writer || last.to !== clock)
      stretches.push({ writer, from: clock, to: clock + size, records: [...records] })
    else {
      last.to += size
      last.records.push(...records)
    }
  }
  const stranded = new Map<number, StoredRecord[]>()
  for (const { writer, from, to, records } of stretches) {
    for (const record of records) {
      const [index, size] = record.fields.c ?? [0, 1]
      if (record.clock - index >= from && record.clock - index + size <= to) pushTo(stranded, writer, record)
    }
  }
  return stranded
}

/** Those that a standing claim has replaced, at any remove. A copy of one would come back from under it. */
function replacedAmong(ledger: Ledger, records: readonly StoredRecord[]): Set<StoredRecord> {
  const byId = new Map(records.map((record) => [record.id, record]))
  const replaced = new Set(records.filter(replacedCheck(ledger)))
  for (const claim of replaced)
    for (const earlier of claim.hasWindow ? [] : claim.replaces.flatMap((id) => byId.get(id) ?? []))
      replaced.add(earlier)
  return replaced
}

/**
 * Writes again the records that wait behind a gap which nothing will fill, and lets go of the originals.
 * Returns the copies, and how many commits an erasure has taken meanwhile.
 */
export function reissueStranded(
  ledger: Ledger,
  stranded: readonly StoredRecord[],
  writerFor: Rescuer['writerFor'],
): { commits: Commit[]; erased: number } {
  const markers = new EraseMarkers()
  stranded.forEach((record, index) => {
    record.author = ledger.authorOf(record.writer)
    if (record.type === 'erase') markers.add(record)
    const quoting = stranded[index - 1]
    if (record.type === 'quote' && quoting?.fields.ev && quoting.commit === record.commit) quoting.quote = record
  })
  // Another tab may have been first.
  const due = stranded.filter((record) => !ledger.reissues.ofRecord(record.id).length && !markers.kills(record))
  const killed = due.filter(ledger.isErased)
  const spared = new Set(saidAfterErasure(ledger, new EraseOrder(ledger, due, Infinity), killed))
  const dead = killed.filter((record) => !spared.has(record))
  const left = new Set([...dead, ...replacedAmong(ledger, due)].flatMap((record) => [record, record.quote]))
  const wanted = due.filter((record) => !left.has(record))
  // Markers go first, so that what came after them is written having seen their copies.
  const commits = [true, false].flatMap((isMarker) =>
    reissue(
      ledger,
      wanted.filter(({ type }) => (type === 'erase') === isMarker),
      writerFor,
    ),
  )
  const writers = new Set(stranded.map(({ writer }) => writer))
  ledger.waiting = ledger.waiting.filter(({ writer }) => !writers.has(writer))
  return { commits, erased: new Set(dead.filter(isContent).map(({ commit }) => commit)).size }
}
