// How far a thread has been learned from. It is one field of the thread's info, so it costs the same however long the thread is.

import {
  firstIdOf,
  frontierOf,
  isId,
  isObject,
  isTexts,
  LEARNED_FIELD,
  type Ledger,
  parseClocks,
  positionOf,
  type Receipt,
  type StoredRecord,
  THREAD_INFO,
} from '../../core/index.js'
import type { Node } from '../conversation/nodes.js'
import type { ThreadMessage } from '../messages/message.js'
import type { ThreadState } from '../turn/thread-state.js'
import { fieldOf, setField } from './info.js'

/** A message that arrives late is told by its writer. Past this many writers, the oldest are told by their Lamport times. */
const MOST_WRITERS = 32

interface Mark {
  /** Of each writer, the last message that has been learned from, with its Lamport time. The latest come last. */
  readonly ids: readonly string[]
  readonly times: readonly number[]
  readonly floor: number
  /** The id of the thread's last message, if all was learned then. */
  readonly last?: string | undefined
}

function markOf(ledger: Ledger, thread: string): Mark {
  const { to } = fieldOf(ledger, thread, LEARNED_FIELD) ?? {}
  const isMark = isObject(to) && isTexts(to.ids) && (to.ids as string[]).every(isId) && Array.isArray(to.times)
  return isMark ? (to as unknown as Mark) : { ids: [], times: [], floor: 0 }
}

const nodeOf = ({ branch }: ThreadState, { id }: ThreadMessage): Node | undefined =>
  branch.tree.refresh().messages.get(id)?.[0]

/** The ids of the messages of which this one is an edit, and of its own edits. */
export function otherVersionsOf(thread: ThreadState, message: ThreadMessage): string[] {
  const node = nodeOf(thread, message)
  if (!node) return []
  const isVersion = (other: Node) => node.instead.includes(other.record.id) || other.instead.includes(node.record.id)
  return thread.branch.siblingsOf(node).flatMap((other) => (isVersion(other) && other.message?.id) || [])
}

/** It is no use of the thread, so it does not keep that from being pruned. */
export const isLearnedMark = ({ type, value }: StoredRecord): boolean =>
  type === THREAD_INFO && isObject(value) && value.field === LEARNED_FIELD

/** Needs no more of the thread than a list of threads has loaded. */
export const isLearnedUpTo = (ledger: Ledger, thread: string, lastMessage: string): boolean =>
  markOf(ledger, thread).last === lastMessage

/** Tells whether a message of the thread has been learned from. */
export function learnedIn(thread: ThreadState): (message: ThreadMessage) => boolean {
  const { ids, floor } = markOf(thread.replica.ledger, thread.id)
  const clocks = parseClocks(ids)
  return (message) => {
    const node = nodeOf(thread, message)
    if (!node) return true
    const { writer, clock } = positionOf(firstIdOf(node.record))
    const last = clocks.get(writer)
    return last === undefined ? node.n <= floor : clock <= last
  }
}

export function markLearned(
  thread: ThreadState,
  messages: readonly ThreadMessage[],
  last: string | undefined,
): Receipt {
  const mark = markOf(thread.replica.ledger, thread.id)
  const times = new Map(mark.ids.map((id, at) => [id, Number(mark.times[at]) || 0]))
  for (const node of messages.flatMap((message) => nodeOf(thread, message) ?? []))
    times.set(firstIdOf(node.record), node.n)
  const timeOf = (id: string) => times.get(id) ?? 0
  const ids = frontierOf([...times.keys()].map(positionOf)).sort((a, b) => timeOf(a) - timeOf(b))
  const floor = Math.max(mark.floor, ...ids.splice(0, Math.max(0, ids.length - MOST_WRITERS)).map(timeOf))
  return setField(
    thread.replica,
    thread.id,
    LEARNED_FIELD,
    { ids, times: ids.map(timeOf), floor, last } satisfies Mark,
    { source: 'inferred' },
  )
}
