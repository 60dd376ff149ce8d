import { compareIds, isName, isObject, type Ledger, type StoredRecord } from '../../core/index.js'
import { digest } from '../digest.js'
import { inertLines } from '../escape.js'
import type { Message } from '../message.js'
import { SUMMARY } from '../record-types.js'
import type { Summary } from '../types.js'
import type { Said } from './transcript.js'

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

export const digestOf = (said: readonly Said[]): string => digest(said.map(({ key }) => key).join(' '))

function decode({ type, value }: StoredRecord): SummaryValue | undefined {
  if (type !== SUMMARY || !isObject(value)) return undefined
  const { text, messages, count = 1 } = value as Record<string, unknown>
  const isWhole = typeof text === 'string' && Array.isArray(messages) && messages.every(isName)
  return isWhole && Number.isSafeInteger(count) && (count as number) > 0
    ? (value as unknown as SummaryValue)
    : undefined
}

export function summaryOf(record: StoredRecord): Summary | undefined {
  const value = decode(record)
  return value && { id: record.id, text: value.text, messages: value.messages }
}

/** Of the summaries that fit the path, the widest that do not overlap, in the path's order. */
export function overlaysOf(records: readonly StoredRecord[], said: readonly Said[]): Overlay[] {
  const fitting = records.flatMap((record) => {
    const value = decode(record)
    const from = value ? said.findIndex(({ key }) => key === value.first) : -1
    return value && from >= 0
      ? { record, text: value.text, from, to: from + (value.count ?? value.messages.length) }
      : []
  })
  fitting.sort((a, b) => b.to - b.from - (a.to - a.from) || compareIds(a.record, b.record))
  const chosen: Overlay[] = []
  for (const next of fitting) {
    const isFree = chosen.every(({ from, to }) => to <= next.from || next.to <= from)
    if (isFree && decode(next.record)?.digest === digestOf(said.slice(next.from, next.to))) chosen.push(next)
  }
  return chosen.sort((a, b) => a.from - b.from)
}

export const bestOverlays = (ledger: Ledger, threadId: string, said: readonly Said[]): Overlay[] =>
  overlaysOf(ledger.index.records(SUMMARY, threadId), said)

export const coverageOf = (overlays: readonly Overlay[]): number =>
  overlays.reduce((sum, { from, to }) => sum + to - from, 0)

/** The messages with each summary in the place of those that it covers. */
export function applyOverlays(messages: readonly Message[], overlays: readonly Overlay[]): Message[] {
  const result = [...messages]
  for (const { text, from, to } of [...overlays].reverse()) {
    const block = `<conversation_summary>\n${inertLines(text)}\n</conversation_summary>`
    result.splice(from, to - from, { role: 'user', content: [{ type: 'text', text: block, memory: true }] })
  }
  return result
}
