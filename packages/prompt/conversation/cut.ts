import { isId, isObject, memoize, type StoredRecord } from '../../core/index.js'
import type { DigestState } from '../messages/digest.js'
import { summaryValueOf } from './summary-value.js'

/**
 * What a summary tells of the thread before its end, so that a device can take turns without that part. Every later
 * node goes on from `node`, and nothing before it can still join the path. That holds for as long as the checksums do.
 */
export interface CutValue {
  /** The key of a user's message, among the last that the summary covers. */
  readonly node: string
  /** Its Lamport time. The tail is the nodes from there on. */
  readonly floor: number
  /** The number of messages on the path, up to it and with it. */
  readonly count: number
  /** The summary's digest, as far as that message. */
  readonly state: DigestState
  /** The keys of the messages before the summary, which requests hold as they are. */
  readonly kept: readonly string[]
  /** The checksum of the thread's messages and journal entries below the floor. */
  readonly below: number
  /** No summary that was said before this time can be used in place of this one, or beside it. */
  readonly since: number
  /** The checksum of those summaries. */
  readonly older: number
  /** Set if no turn was prepared on the path before it. */
  readonly bare?: boolean | undefined
}

export interface Cut extends CutValue {
  readonly summary: StoredRecord
  /** The key of the summary's first message, and how many it covers. */
  readonly first: string
  readonly covered: number
}

function decode(summary: StoredRecord): Cut | undefined {
  const value = summaryValueOf(summary)
  if (!value || !isObject(value.cut)) return undefined
  const { node, floor, count, state, kept, below, since, older } = value.cut as Record<string, unknown>
  if (!isId(node) || !Array.isArray(kept) || !kept.every(isId) || !Array.isArray(state) || state.length !== 2)
    return undefined
  if (![floor, count, below, since, older, ...state].every(Number.isSafeInteger)) return undefined
  const cut = {
    ...(value.cut as unknown as CutValue),
    summary,
    first: value.first,
    covered: value.count ?? value.messages.length,
  }
  return kept.length < cut.count && cut.count <= kept.length + cut.covered ? cut : undefined
}

/** Undefined for a summary that has none, as those of the first release do not. */
export const cutOf = /* @__PURE__ */ memoize(decode)

/** The part of a path that a transcript leaves out. A summary must stand in for it. */
export interface Gap {
  readonly cut: Cut
  /** Where it is among the transcript's messages. */
  readonly at: number
  /** How many messages it stands for, which may be none. */
  readonly size: number
  /** The place just after the cut's message. */
  readonly end: number
}
