import { compareIds, type Ledger, type StoredRecord } from '../../core/index.js'
import { Digest } from '../messages/digest.js'
import type { Message } from '../messages/message.js'
import { SUMMARY } from '../messages/record-types.js'
import { inertLines } from '../render/escape.js'
import type { Gap } from './cut.js'
import type { Said } from './path.js'
import { spansOf } from './spans.js'
import { countOf, summaryValueOf } from './summary-value.js'

/** A summary in place: it stands in for the messages from `from` up to `to`. */
export interface Overlay {
  readonly record: StoredRecord
  readonly text: string
  readonly from: number
  readonly to: number
}

/** The messages of a path, perhaps without its oldest part. */
export interface Sayings {
  readonly said: readonly Said[]
  readonly gap?: Gap | undefined
}

/** Of the keys from `from` up to `to`. Those that start at the gap take it in, and must reach past the cut. */
export function digestOf({ said, gap }: Sayings, from: number, to: number, isOverGap = from === gap?.at): Digest {
  if (!gap || !isOverGap) return new Digest(spansOf(said).stateOf(from, to))
  const digest = new Digest(gap.cut.state)
  for (const { key } of said.slice(gap.end, to)) digest.add(' ').add(key)
  return digest
}

/** Where a summary would be, if it fits. Undefined if its first message is not here, or the gap hides its end. */
export function placeOf(record: StoredRecord, { said, gap }: Sayings): Overlay | undefined {
  const value = summaryValueOf(record)
  if (!value) return undefined
  const isOverGap = value.first === gap?.cut.first
  const from = isOverGap ? gap.at : spansOf(said).placeOf(value.first)
  const to = from + countOf(record) - (isOverGap ? gap.size : 0)
  const isHidden = isOverGap ? to < gap.end : !!gap?.size && from < gap.at && gap.at < to
  return from < said.length && !isHidden ? { record, text: value.text, from, to } : undefined
}

export const spansGap = ({ record }: Overlay, gap: Gap | undefined): boolean =>
  summaryValueOf(record)?.first === gap?.cut.first

/** Of the summaries that fit the path before `end`, the widest that do not overlap, in the path's order. */
export function overlaysOf(records: readonly StoredRecord[], sayings: Sayings, end = sayings.said.length): Overlay[] {
  const fitting = records
    .flatMap((record) => placeOf(record, sayings) ?? [])
    .filter(({ from, to }) => from < end && to <= end)
  fitting.sort((a, b) => countOf(b.record) - countOf(a.record) || compareIds(a.record, b.record))
  const isTrue = (next: Overlay) =>
    summaryValueOf(next.record)?.digest === digestOf(sayings, next.from, next.to, spansGap(next, sayings.gap)).text
  const chosen: Overlay[] = []
  for (const next of fitting)
    if (chosen.every(({ from, to }) => to <= next.from || next.to <= from) && isTrue(next)) chosen.push(next)
  return chosen.sort((a, b) => a.from - b.from)
}

export const bestOverlays = (ledger: Ledger, threadId: string, sayings: Sayings): Overlay[] =>
  overlaysOf(ledger.records(SUMMARY, threadId), sayings)

export const coverageOf = (summaries: readonly Pick<Overlay, 'record'>[]): number =>
  summaries.reduce((sum, { record }) => sum + countOf(record), 0)

/** The messages from `from` up to `to`, with each overlay in the place of those that it covers. */
export function withOverlays(
  messages: readonly Message[],
  overlays: readonly Overlay[],
  from: number,
  to: number,
): (Message | Overlay)[] {
  const starts = [from, ...overlays.map((overlay) => overlay.to)]
  return starts.flatMap((start, index) => {
    const overlay = overlays[index]
    return overlay ? [...messages.slice(start, overlay.from), overlay] : messages.slice(start, to)
  })
}

export const isOverlay = (item: Message | Overlay): item is Overlay => !('role' in item)

export function summaryMessage({ text }: Overlay): Message {
  const block = `<conversation_summary>\n${inertLines(text)}\n</conversation_summary>`
  return { role: 'user', content: [{ type: 'text', text: block, memory: true }] }
}
