// What a reply stores. Each function works from the claim and the records alone, so any process can do the next step.

import { FactweaveError, fail, quote, type Receipt } from '../../core/index.js'
import type { Marks } from '../conversation/marks.js'
import { Pending } from '../conversation/question.js'
import { callsOf } from '../conversation/tool-pairs.js'
import type { Tree } from '../conversation/tree.js'
import { checkMessage } from '../messages/check-message.js'
import type { Message } from '../messages/message.js'
import { isPaused } from '../messages/native.js'
import { append } from '../turn/append.js'
import type { ThreadState } from '../turn/thread-state.js'
import type { Appended } from '../types.js'
import { type Claim, closingIdFor, currentKeyOf, hasLostQuestion, placeOf, stepIdOf } from './claim.js'
import { openCallsAt, upFrom } from './open-calls.js'
import { isClosing } from './owed.js'
import { spokenIn } from './parts.js'
import { writeEvent } from './turn-event.js'
import type { LivePart, StepOptions } from './types.js'

const LONGEST_REASON = 1000
export const DEFAULT_REASON = 'The reply failed.'

export function errorFor(why: 'erased' | 'stopped' | 'lease_lost'): FactweaveError {
  if (why === 'stopped') return new FactweaveError(why, 'The reply was stopped.')
  if (why === 'erased') return new FactweaveError(why, 'The question was erased, so its reply is dropped.')
  return new FactweaveError(why, 'The lease on this reply has run out, and another peer may have taken it over.')
}

function store(thread: ThreadState, claim: Claim, message: Message, marks: Marks, about?: readonly string[]): Appended {
  const { tree } = thread.branch
  if (hasLostQuestion(tree, claim)) throw errorFor('erased')
  const live = { marks: { again: claim.again, knew: claim.knew, ...marks }, place: placeOf(tree, claim), about }
  // The claim says whether the question stands, whatever the handle was last asked.
  const stored = append({ ...thread, pending: new Pending() }, message, {}, live)
  thread.pending.answered(stored)
  return stored
}

export function hasClosed({ branch: { tree } }: ThreadState, claim: Claim): boolean {
  const own = tree.refresh().replies.get(claim.lease)
  return !!own && isClosing(own)
}

/** To store the same step again adds nothing. */
export function storeStep(
  thread: ThreadState,
  claim: Claim,
  step: number,
  message: Message,
  { approval, input, runs }: StepOptions & Pick<Marks, 'runs'> = {},
): Appended {
  if (checkMessage(message).role === 'user') fail('invalid_argument', 'A reply holds no user message. Use thread.ask.')
  const calls = callsOf(message).map(({ id }) => id)
  const [stray] = [approval ?? [], input ?? []].flat().filter((id) => !calls.includes(id))
  if (stray !== undefined) fail('invalid_argument', `The message has no tool call ${quote(String(stray))} to wait for.`)
  const closes = message.role === 'assistant' && !calls.length && !isPaused(message)
  const id = closes ? closingIdFor(thread.branch.tree, claim) : stepIdOf(claim.lease, step)
  if (hasClosed(thread, claim) && !thread.branch.tree.messages.has(id))
    fail('invalid_argument', 'This reply has its last message already. Only a message with tool calls can be followed.')
  // Only a store that has lost its leases, or keeps them on each node, lets two holders come this far.
  if (thread.branch.tree.messages.get(id)?.some(({ marks }) => marks.reply !== claim.lease))
    throw errorFor('lease_lost')
  const some = (ids: readonly string[] | undefined) => (ids?.length ? ids : undefined)
  return store(
    thread,
    claim,
    { ...message, id },
    { reply: claim.lease, approval: some(approval), input: some(input), runs },
  )
}

/** Undefined if nothing was said. Plain text is stored as plainly as if it had been appended whole. */
export function messageFrom(parts: readonly LivePart[]): Message | undefined {
  const content = spokenIn(parts)
  const [first] = content
  if (!first) return undefined
  return { role: 'assistant', content: content.length === 1 && first.type === 'text' ? first.text : content }
}

/** It has no lease, so whoever has read the text may store it. If two do, it shows once. */
export function storeStopped(thread: ThreadState, claim: Claim, parts: readonly LivePart[]): Appended | undefined {
  const { tree } = thread.branch
  const [message, id] = [messageFrom(parts), closingIdFor(tree, claim)]
  const isOver = tree.messages.has(id) || hasClosed(thread, claim)
  const isMidCall = openCallsAt(tree, upFrom(tree, placeOf(tree, claim).parent)).length > 0
  if (!message || isOver || isMidCall || hasLostQuestion(tree, claim)) return undefined
  // No server holds it back, and its questions may have been erased unbeknown to this device. So it goes with them.
  const keys = [claim.key, ...(claim.also ?? []), currentKeyOf(tree, claim)]
  const about = keys.flatMap((key) => tree.ledger.find(key)?.fields.about ?? [])
  return store(thread, claim, { ...message, id }, { stopped: true }, about)
}

/** Whether its last step has calls for the user, who may have answered them already. */
export function hasPaused(tree: Tree, { lease }: Claim): boolean {
  for (const { message, marks } of upFrom(tree, tree.refresh().replies.get(lease))) {
    if (marks.reply !== lease) break
    if (message?.role === 'assistant') return !!(marks.approval || marks.input)
  }
  return false
}

/** Says that the turn is over, where its messages would not. */
export function storeEnd(thread: ThreadState, claim: Claim): Receipt | undefined {
  const { tree } = thread.branch
  if (hasClosed(thread, claim) && !claim.isAlone) return undefined
  if (hasPaused(tree, claim)) return undefined
  return writeEvent(thread, { key: endKeyOf(thread, claim), is: 'done' })
}

export function storeFailure(thread: ThreadState, claim: Claim, reason: string): Receipt {
  const error = reason.slice(0, LONGEST_REASON)
  return writeEvent(thread, { key: endKeyOf(thread, claim), is: 'failed', error })
}

/** Until a regenerated reply has a message, the thread's last question is still that of the branch which it leaves. */
export function endKeyOf({ branch: { tree } }: ThreadState, claim: Claim): string {
  return claim.again && !tree.refresh().regenerated.has(claim.again)
    ? (claim.turn ?? claim.key)
    : currentKeyOf(tree, claim)
}
