import {
  checkObject,
  checkSpelling,
  fail,
  quote,
  randomText,
  type Schema,
  subjectsOfThread,
  type Transaction,
} from '../../core/index.js'
import type { Place } from '../conversation/branch.js'
import type { Marks } from '../conversation/marks.js'
import { encodeLinks, type Node, nodeOf } from '../conversation/nodes.js'
import { erasuresOf, failErased, Pending, Question, questionOf } from '../conversation/question.js'
import { withHeldFiles } from '../files/read.js'
import { NewMessage } from '../files/write.js'
import { subjectsOfCalls } from '../messages/call-subjects.js'
import { checkMessage } from '../messages/check-message.js'
import { type Message, subjectsIn, type ThreadMessage } from '../messages/message.js'
import { MESSAGE } from '../messages/record-types.js'
import { nextPosition } from '../messages/refs.js'
import type { Appended, AppendOptions } from '../types.js'
import type { ThreadState } from './thread-state.js'

/** Fails if what a reply answers has been erased. Returns the view on which the reply is to be based. */
function basisOfReply<S extends Schema>(
  { id, replica, branch, pending }: ThreadState,
  { replyTo, basedOn, facts }: AppendOptions<S>,
) {
  const named = questionOf(replyTo?.view)
  if (replyTo !== undefined && named?.tree.threadId !== id)
    fail('invalid_argument', 'replyTo must be a turn of this thread: pass what `await thread.prepare(…)` gave.')
  const read = questionOf(basedOn)
  const question = named ?? (read?.tree.threadId === id ? read : undefined)
  if (question) question.assertStands()
  else pending.assertStands()
  const view = basedOn && replica.reopen(basedOn)
  if (!view || erasuresOf(branch.tree).every((marker) => view.sees(marker))) return basedOn
  // On that view it would be dead on arrival, though its question stands. Facts may echo what was erased.
  return question && !facts ? undefined : failErased(branch.tree)
}

/** The last argument is for a message that has a part in a live turn. */
export function append<S extends Schema>(
  thread: ThreadState,
  given: Message,
  options: AppendOptions<S> = {},
  { marks, place, about: more = [] }: { marks?: Marks; place?: Place; about?: readonly string[] | undefined } = {},
): Appended {
  const { id: threadId, replica, branch, pending } = thread
  const { facts, replyTo: _, ...writeOptions } = checkObject(options, "append's options, such as { saidAt },")
  checkSpelling(options, ['facts', 'replyTo'])
  const id = checkMessage(given).id ?? randomText(replica.writer.random)
  const [earlier] = branch.tree.refresh().messages.get(id) ?? []
  const body = new NewMessage({ ...(earlier ? given : withHeldFiles(replica.ledger, given)), id })
  if (earlier?.message) {
    if (!body.isSameAs(earlier.message))
      fail('invalid_argument', `This thread has another message with the id ${quote(id)}. Give a new id, or use edit.`)
    return { ...earlier.message, receipt: replica.receipt(earlier.record.commit) }
  }
  if (given.role !== 'user') writeOptions.basedOn = basisOfReply(thread, options)
  const links = branch.linksFor(given, place)
  const repeated = subjectsOfCalls(replica, given, () => ({ threadId, conversation: branch.read().path.messages }))
  const about = [
    ...new Set([...subjectsOfThread(threadId).repeating([id]), ...subjectsIn(given), ...repeated, ...more]),
  ]
  let node: Node | undefined
  const receipt = replica.commit(
    (draft) => {
      const value = {
        ...body.stage(draft, { topic: threadId, about }),
        ...encodeLinks(links, nextPosition(draft)),
        ...marks,
      }
      node = nodeOf(draft.record(MESSAGE, value, { topic: threadId, about }))
      branch.expect(node as Node)
      return facts?.(draft as unknown as Transaction<S>, node?.message as ThreadMessage)
    },
    { ...writeOptions, evidence: { messages: [id], ...writeOptions.evidence } },
  )
  const message = node?.message as ThreadMessage
  if (message.role === 'user') pending.asked(new Question(branch.tree, [message]))
  else pending.answered(message)
  return { ...message, receipt }
}

/** Appends messages in this order, if all are well formed. They answer no request of this handle's. */
export function appendAll(thread: ThreadState, messages: readonly Message[]): void {
  for (const message of messages) checkMessage(message)
  for (const message of messages) {
    // A result would otherwise go next to its call, ahead of what the user has said since.
    const place = message.role === 'tool' ? thread.branch.place : undefined
    append({ ...thread, pending: new Pending() }, message, {}, { place })
  }
}
