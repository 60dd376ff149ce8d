import { firstIdOf, isName, isObject, type Ledger, type Receipt, TURN_FIELD } from '../../core/index.js'
import type { Node } from '../conversation/nodes.js'
import { fieldOf, setField } from '../list/info.js'
import type { ThreadState } from '../turn/thread-state.js'

/** A request to answer a question again. */
export interface Again {
  readonly id: string
  /** The first message of the reply that is to get a sibling. */
  readonly replaces: string
}

/**
 * The last word on a thread's turn, where its messages do not say all. It is a field of the thread's info, so of two
 * that are written at once the later counts.
 */
export interface TurnEvent {
  /** The `keyOf` the last question. Once another is asked, the event no longer applies. */
  readonly key: string
  readonly is: 'asked' | 'stopped' | 'failed' | 'done'
  readonly again?: Again | undefined
  /** The lease of the reply that was stopped. */
  readonly reply?: string | undefined
  readonly error?: string | undefined
}

export interface StoredEvent extends TurnEvent {
  readonly id: string
  /** The thread's Lamport time when it was written. */
  readonly time: number
}

const KINDS: readonly unknown[] = ['asked', 'stopped', 'failed', 'done']

/** Names a question for good. An app may give one message id again, after an erasure. */
export const keyOf = ({ record }: Node): string => firstIdOf(record)

export function eventOf(ledger: Ledger, thread: string): StoredEvent | undefined {
  const { id, to } = fieldOf(ledger, thread, TURN_FIELD) ?? {}
  if (!id || !isObject(to) || !isName(to.key) || !KINDS.includes(to.is)) return undefined
  const { again, reply, error, time } = to
  return {
    id,
    time: typeof time === 'number' ? time : 0,
    key: to.key,
    is: to.is as TurnEvent['is'],
    again: isObject(again) && isName(again.id) && isName(again.replaces) ? (again as unknown as Again) : undefined,
    reply: isName(reply) ? reply : undefined,
    error: typeof error === 'string' ? error : undefined,
  }
}

/** A request to regenerate stands through a failure or a stop, so that a retry finds it. */
export function writeEvent({ id, replica, branch: { tree } }: ThreadState, { error, ...event }: TurnEvent): Receipt {
  const last = eventOf(replica.ledger, id)
  const to = { again: last?.key === event.key ? last.again : undefined, ...event, time: tree.refresh().time }
  // A reason may quote the question, and goes with it. That the turn failed stays.
  const about = replica.ledger.find(event.key)?.fields.about
  return setField(replica, id, TURN_FIELD, to, {
    fuller: error === undefined ? undefined : { to: { ...to, error }, about },
  })
}
