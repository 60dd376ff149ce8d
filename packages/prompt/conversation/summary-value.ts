import { isName, isObject, memoize, type StoredRecord } from '../../core/index.js'
import { SUMMARY } from '../messages/record-types.js'
import type { Summary } from '../types.js'

/** A summary's record. It fits any path that has the same messages in a row, from the one whose key is `first`. */
export interface SummaryValue {
  readonly text: string
  readonly messages: readonly string[]
  /** How many messages it covers, where they are too many to list. `messages` is then the first and the last. */
  readonly count?: number
  readonly first: string
  readonly digest: string
  /** See `CutValue`. */
  readonly cut?: unknown
}

function decode({ type, value }: StoredRecord): SummaryValue | undefined {
  if (type !== SUMMARY || !isObject(value)) return undefined
  const { text, messages, count = 1 } = value as Record<string, unknown>
  const isWhole = typeof text === 'string' && Array.isArray(messages) && messages.every(isName)
  return isWhole && Number.isSafeInteger(count) && (count as number) > 0
    ? (value as unknown as SummaryValue)
    : undefined
}

export const summaryValueOf = /* @__PURE__ */ memoize(decode)

export function summaryOf(record: StoredRecord): Summary | undefined {
  const value = summaryValueOf(record)
  return value && { id: record.id, text: value.text, messages: value.messages }
}

export function countOf(record: StoredRecord): number {
  const value = summaryValueOf(record)
  return value ? (value.count ?? value.messages.length) : 0
}
