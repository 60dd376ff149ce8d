// What any device can do about a turn. Each is a record, so it works offline and reaches whoever answers.

import { checkName, EMPTY_COMMIT, fail, quote, type Receipt, type Schema } from '../../core/index.js'
import type { Marks } from '../conversation/marks.js'
import type { Node } from '../conversation/nodes.js'
import { Pending } from '../conversation/question.js'
import { resultsOf } from '../conversation/tool-pairs.js'
import type { Message } from '../messages/message.js'
import { append } from '../turn/append.js'
import { stateOfHandle, type ThreadState } from '../turn/thread-state.js'
import type { Appended, AppendOptions } from '../types.js'
import { upFrom } from './open-calls.js'
import { lastExchange, owedIn } from './owed.js'
import { endKeyOf, storeStopped } from './steps.js'
import { shortId } from './switchboard.js'
import { keyOf, writeEvent } from './turn-event.js'
import { streamOf, unstoredParts } from './view.js'

const LONGEST_REASON = 1000

export const askMark = ({ replica }: ThreadState): Marks => ({
  ask: -Math.round(new Date(replica.now()).getTimezoneOffset()) || 0,
})

/** While a reply is being regenerated, every device hides the old one, so a question must not go on from it. */
export function ask<S extends Schema>(
  thread: ThreadState,
  message: Message,
  options: AppendOptions<S>,
  marks = askMark(thread),
): Appended {
  const { branch } = thread
  const { state, again } = owedIn(branch.tree) ?? {}
  const hidden = again && state !== 'dropped' ? branch.tree.messages.get(again.replaces) : undefined
  const replaced = hidden?.find((node) => node !== branch.tree.top && branch.holds(node))
  const undo = replaced && branch.stepBackBefore(replaced)
  try {
    return append(thread, message, options, { marks })
  } catch (error) {
    undo?.()
    throw error
  }
}

/** `thread.ask`, for a user whose clock is not this process's. */
export const askAt = (handle: object, message: Message, utcOffset: number): Appended =>
  ask(stateOfHandle(handle), message, {}, { ask: utcOffset })

/** A result that a paused reply waits for sets it going again. */
export function marksOfResult(thread: ThreadState, message: Message): Marks {
  const calls =
    message?.role === 'tool' && Array.isArray(message.content) ? owedIn(thread.branch.tree)?.calls : undefined
  const isAwaited = calls?.some(({ call, needs }) => needs && resultsOf(message).some(({ id }) => id === call.id))
  return isAwaited ? askMark(thread) : {}
}

/** The device that stops keeps what it has read, so that is safe though whoever answered has gone. */
export function stop(thread: ThreadState): Receipt {
  const { replica, branch } = thread
  const owed = owedIn(branch.tree)
  if (!owed || owed.state === 'dropped') return replica.receipt(EMPTY_COMMIT)
  const stream = streamOf(thread, owed)
  const claim = stream?.claim
  const key = claim ? endKeyOf(thread, claim) : keyOf(owed.question)
  const kept = claim && storeStopped(thread, claim, unstoredParts(branch.tree, stream))
  if (!kept && owed.again && branch.tree.messages.has(owed.again.replaces)) branch.checkout(owed.again.replaces)
  return writeEvent(thread, { key, is: 'stopped', reply: stream?.isActive ? stream.lease : undefined })
}

export function retry(thread: ThreadState): Receipt {
  const { replica, branch } = thread
  const owed =
    owedIn(branch.tree) ?? fail('not_found', 'No reply is owed in this thread. To get another, use regenerate.')
  if (owed.state === 'due' || owed.state === 'paused') return replica.receipt(EMPTY_COMMIT)
  return writeEvent(thread, { key: keyOf(owed.question), is: 'asked' })
}

/** Whether the reply that starts at this message answers a question that was asked. */
export function answersAsk({ branch: { tree } }: ThreadState, node: Node): boolean {
  if (!tree.hasAsks) return false
  if (node.marks.reply || node.marks.stopped) return true
  return [...upFrom(tree, node)].find(({ message }) => message?.role === 'user')?.marks.ask !== undefined
}

export function askAgain(thread: ThreadState, replaces: string): void {
  const { question } = lastExchange(thread.branch.tree)
  const again = { id: shortId(thread.replica), replaces }
  if (question) writeEvent(thread, { key: keyOf(question), is: 'asked', again })
}

export function approve(thread: ThreadState, callId: string, approved = true, reason?: string): Receipt {
  checkName(callId, "A tool call's id")
  if (typeof approved !== 'boolean' || typeof (reason ?? '') !== 'string')
    fail('invalid_argument', 'approve takes the id of a call, true or false, and perhaps a reason as text.')
  const owed = owedIn(thread.branch.tree)
  const open = owed?.calls.find(({ call, needs }) => call.id === callId && needs === 'approval')
  if (!open) fail('not_found', `No tool call ${quote(callId)} waits for approval in this thread.`)
  if (open.decision?.approved === approved) return thread.replica.receipt(EMPTY_COMMIT)
  if (open.decision)
    fail('stale_read', `The call ${quote(callId)} has been ${approved ? 'denied' : 'approved'} already.`)
  const marks = { ...askMark(thread), decides: { call: callId, approved, reason: reason?.slice(0, LONGEST_REASON) } }
  const [parent] = lastExchange(thread.branch.tree).steps
  const live = { marks, place: { parent, join: [] } }
  const { receipt } = append({ ...thread, pending: new Pending() }, { role: 'tool', content: [] }, {}, live)
  return owed?.state === 'dropped' || owed?.state === 'failed' ? retry(thread) : receipt
}
