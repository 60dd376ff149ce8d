// Whether a reply is owed follows from the records alone, so every device and every worker comes to the same answer.

import { CLOSING_PREFIX, erasersOf, hashText, isGone } from '../../core/index.js'
import { backwards, frontOf } from '../conversation/front.js'
import { isSilent } from '../conversation/marks.js'
import type { Node } from '../conversation/nodes.js'
import { callsOf } from '../conversation/tool-pairs.js'
import type { Tree } from '../conversation/tree.js'
import { isPaused } from '../messages/native.js'
import { type OpenCall, openCallsAt, waitsForUser } from './open-calls.js'
import { type Again, eventOf, keyOf, type StoredEvent } from './turn-event.js'

/** A question whose reply has not been given to its end. */
export interface Owed {
  /** `due` is the one in which somebody should answer. */
  readonly state: 'due' | 'paused' | 'failed' | 'dropped'
  readonly question: Node
  /** The thread's event, if it is about this question. */
  readonly event: StoredEvent | undefined
  /** Set until the first step of a regenerated reply is stored. */
  readonly again: Again | undefined
  /** The id of the request to regenerate that this reply serves. */
  readonly serves: string | undefined
  readonly calls: readonly OpenCall[]
}

/** It is known beforehand, so that erasing a reply does not make its question wait again. */
export const closingIdOf = (keyOrAgain: string): string => CLOSING_PREFIX + hashText(keyOrAgain).slice(0, 12)

export const isClosing = ({ message }: Node): boolean => !!message?.id.startsWith(CLOSING_PREFIX)

/** The last question, whether it or one that was sent with it wants a reply, and the messages after it, last first. */
export function lastExchange(tree: Tree): { question?: Node; isAsked: boolean; steps: Node[] } {
  const steps: Node[] = []
  let question: Node | undefined
  for (const node of backwards(frontOf(tree))) {
    if (isSilent(node.marks)) continue
    if (node.message?.role === 'user') {
      question ??= node
      if (node.marks.ask !== undefined) return { question, isAsked: true, steps }
    } else if (question) break
    else steps.push(node)
  }
  return { question, isAsked: false, steps }
}

export function owedIn(tree: Tree): Owed | undefined {
  if (!tree.refresh().hasAsks) return undefined
  const { ledger, threadId } = tree
  const { question, isAsked, steps } = lastExchange(tree)
  if (!question) return undefined
  const stored = eventOf(ledger, threadId)
  // The word on a question that has been erased holds for those before it, which were waiting with it.
  const isInherited = stored && stored.time >= question.n && isGone(ledger, stored.key)
  const event = stored?.key === keyOf(question) || isInherited ? stored : undefined
  const isPending = ({ id, replaces }: Again) =>
    !tree.regenerated.has(id) && (!!tree.top || tree.messages.has(replaces))
  const again = event?.again && isPending(event.again) ? event.again : undefined
  const last = steps[0]?.message
  const isAnswered = (last?.role === 'assistant' && !callsOf(last).length && !isPaused(last)) || steps.some(isClosing)
  if (!again && (!isAsked || isAnswered)) return undefined
  const serves = again?.id ?? steps.find(({ marks }) => marks.again)?.marks.again
  if (erasersOf(ledger, { id: closingIdOf(serves ?? keyOf(question)), threads: [threadId] }).length) return undefined
  const calls = again ? [] : openCallsAt(tree, steps)
  const isWaiting = calls.some(waitsForUser) && calls.every(({ mayHaveRun }) => !mayHaveRun)
  const is = event?.is ?? 'asked'
  const state = is === 'failed' ? is : is !== 'asked' ? 'dropped' : isWaiting ? 'paused' : 'due'
  return { state, question, event, again, serves, calls }
}

/** Names one go at a turn, whose tries are counted. */
export const turnNameOf = ({ question, event, calls }: Owed): string =>
  hashText(
    JSON.stringify([
      keyOf(question),
      event?.id,
      calls.map(({ call, decision }) => decision && call.id).filter(Boolean),
    ]),
  )
