import { compareIds, isName, isObject, type Ledger, memoize, type StoredRecord } from '../../core/index.js'
import type { Message } from '../messages/message.js'
import { SUMMARY } from '../messages/record-types.js'
import { inertLines } from '../render/escape.js'
import type { Summary } from '../types.js'
import type { Said } from './path.js'
import { spansOf } from './spans.js'

/** A summary's record. It fits any path that has the same messages in a row, from the one whose key is `first`. */
export interface SummaryValue {
  readonly text: string
  readonly messages: readonly string[]
  /** How many messages it covers, where they are too many to list. `messages` is then the first and the last. */
  readonly count?: number
  readonly first: string
  readonly digest: string
}

/** A summary in place: it stands in for the messages from `from` up to `to`. */
export interface Overlay {
  readonly record: StoredRecord
  readonly text: string
  readonly from: number
  readonly to: number
}

function decode({ type, value }: StoredRecord): SummaryValue | undefined {
  if (type !== SUMMARY || !isObject(value)) return undefined
  const { text, messages, count = 1 } = value as Record<string, unknown>
  const isWhole = typeof text === 'string' && Array.isArray(messages) && messages.every(isName)
  return isWhole && Number.isSafeInteger(count) && (count as number) > 0
    ? (value as unknown as SummaryValue)
    : undefined
}

const summaryValueOf = /* @__PURE__ */ memoize(decode)

export function summaryOf(record: StoredRecord): Summary | undefined {
  const value = summaryValueOf(record)
  return value && { id: record.id, text: value.text, messages: value.messages }
}

/** Of the summaries that fit the path before `end`, the widest that do not overlap, in the path's order. */
export function overlaysOf(records: readonly StoredRecord[], said: readonly Said[], end = said.length): Overlay[] {
  const spans = spansOf(said)
  const fitting: Overlay[] = []
  for (const record of records) {
    const value = summaryValueOf(record)
    if (!value) continue
    const from = spans.placeOf(value.first)
    const to = from + (value.count ?? value.messages.length)
    if (from < end && to <= end) fitting.push({ record, text: value.text, from, to })
  }
  fitting.sort((a, b) => b.to - b.from - (a.to - a.from) || compareIds(a.record, b.record))
  const chosen: Overlay[] = []
  for (const next of fitting) {
    const isFree = chosen.every(({ from, to }) => to <= next.from || next.to <= from)
    if (isFree && summaryValueOf(next.record)?.digest === spans.digestOf(next.from, next.to)) chosen.push(next)
  }
  return chosen.sort((a, b) => a.from - b.from)
}

export const bestOverlays = (ledger: Ledger, threadId: string, said: readonly Said[]): Overlay[] =>
  overlaysOf(ledger.records(SUMMARY, threadId), said)

export const coverageOf = (overlays: readonly Overlay[]): number =>
  overlays.reduce((sum, { from, to }) => sum + to - from, 0)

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
