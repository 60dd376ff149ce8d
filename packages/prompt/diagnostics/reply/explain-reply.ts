import {
  bucketOf,
  checkName,
  checkObject,
  checkSpelling,
  fail,
  fetchFound,
  getOrAdd,
  type Ledger,
  QUERY_LIMIT,
  quote,
  subjects,
  type WaitOptions,
} from '../../../core/index.js'
import { Branch } from '../../conversation/branch.js'
import type { Node } from '../../conversation/nodes.js'
import { Tree } from '../../conversation/tree.js'
import { elidedUnder, fetchUnder } from '../../tail/needs.js'
import { failOffline, Tail, unlessOffline } from '../../tail/tail.js'
import { stateOfHandle, type ThreadState } from '../../turn/thread-state.js'
import type { Thread } from '../../types.js'
import { describeReply } from './describe-reply.js'
import { type Step, stepsOf } from './steps.js'
import type { ReplyExplanation } from './types.js'

const MOST_LOADS = 10

/** The ids of cited messages that each ledger lacks. */
type Absent = Map<Ledger, Set<string>>

/**
 * Says which facts a reply was shown, where each came from, and what has become of it since. Give the id of any
 * assistant message of the reply, on any branch. It writes nothing, and does not move the handle.
 */
export async function explainReply(
  thread: Pick<Thread, 'id' | 'messages'>,
  messageId: string,
  options: WaitOptions = {},
): Promise<ReplyExplanation> {
  const state = stateOfHandle(thread)
  checkName(messageId, 'A message id')
  checkSpelling(checkObject(options, "explainReply's options, such as { signal },"), ['signal', 'timeoutMs'])
  const { id, replica, branch } = state
  replica.link.used?.(id)
  let { tree } = branch
  let isLost = false
  let hasCited = false
  // After each wait it reads everything again, so that it returns nothing which was erased meanwhile.
  for (let loads = 0; loads < MOST_LOADS; loads++) {
    const onBranch = new Set(branch.read().path.stops.map(({ node }) => node.record.id))
    const steps = stepsOf(tree, messageId, (node: Node) => onBranch.has(node.record.id))
    if (!steps) {
      if (!state.tail || tree !== branch.tree) fail('not_found', `This thread has no message ${quote(messageId)}.`)
      tree = await loadWholeTree(state, options)
    } else if (!isLost && elidedUnder(replica.ledger, entryIdsOf(steps)).length) {
      isLost = !(await fetchUnder(replica, entryIdsOf(steps), options))
    } else {
      const absent: Absent = new Map()
      const explanation = describeReply(state, steps, (ledger, cited) => {
        if (ledger.elided) getOrAdd(absent, ledger, () => new Set()).add(cited)
      })
      if (hasCited || !absent.size) return explanation
      hasCited = true
      await fetchCited(state, absent, options)
    }
  }
  return failOffline(id, 'What this needs of the thread')
}

const entryIdsOf = (steps: readonly Step[]) =>
  steps.flatMap(({ entries }) => (typeof entries === 'string' ? [] : entries.map(({ record }) => record.id)))

/** A tree of its own, so that the handle goes on showing the same messages. */
async function loadWholeTree({ id, replica }: ThreadState, options: WaitOptions): Promise<Tree> {
  const branch = new Branch(new Tree(replica.ledger, id))
  const isOnline = await new Tail(replica, branch).load(options, true)
  if (!isOnline && replica.ledger.elided) failOffline(id, 'That part of the thread')
  return branch.tree
}

/** Offline, a fact still has its quote, and only its message's text is left out. */
async function fetchCited({ layers }: ThreadState, absent: Absent, options: WaitOptions): Promise<void> {
  for (const [ledger, ids] of absent) {
    const replica = layers.find((layer) => layer.replica.ledger === ledger)?.replica
    const buckets = [...new Set([...ids].map((id) => bucketOf(subjects.message(id))))].slice(0, QUERY_LIMIT)
    if (replica) await unlessOffline(fetchFound(replica, { of: 'subjects', buckets, count: QUERY_LIMIT }, options))
  }
}
