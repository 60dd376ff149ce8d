import {
  checkName,
  checkObject,
  checkSpelling,
  compareSaid,
  createMemory,
  Emitter,
  fail,
  type Memory,
  quote,
  type Replica,
  randomText,
  replicaOf,
  type Schema,
  type StoredRecord,
  subjectsOfThread,
  THREAD_INFO,
  type Transaction,
  threadScope,
} from '../core/index.js'
import { Branch } from './conversation/branch.js'
import { encodeLinks, type Node, nodeOf } from './conversation/nodes.js'
import { erasuresOf, failErased, Pending, Question, questionOf } from './conversation/question.js'
import { summaryOf } from './conversation/summary-value.js'
import { Tree } from './conversation/tree.js'
import { withHeldFiles } from './files/read.js'
import { NewMessage } from './files/write.js'
import { sharedLayer, threadLayer, userLayer } from './journal/layers.js'
import { detailsOf, setInfo } from './list/info.js'
import { subjectsOfCalls } from './messages/call-subjects.js'
import { checkMessage } from './messages/check-message.js'
import { type Message, questionIn, subjectsIn, type ThreadMessage } from './messages/message.js'
import { JOURNAL, MESSAGE, SUMMARY } from './messages/record-types.js'
import { nextPosition } from './messages/refs.js'
import { PAGE, Tail } from './tail/tail.js'
import { compact } from './turn/compact.js'
import { prepare } from './turn/prepare.js'
import type { ThreadState } from './turn/thread-state.js'
import type { Appended, AppendOptions, Summary, Thread, ThreadOptions, Turn } from './types.js'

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

function append<S extends Schema>(thread: ThreadState, given: Message, options: AppendOptions<S> = {}): Appended {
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
  const links = branch.linksFor(given)
  const repeated = subjectsOfCalls(replica, given, () => ({ threadId, conversation: branch.read().path.messages }))
  const about = [...new Set([...subjectsOfThread(threadId).repeating([id]), ...subjectsIn(given), ...repeated])]
  let node: Node | undefined
  const receipt = replica.commit(
    (draft) => {
      const value = { ...body.stage(draft, { topic: threadId, about }), ...encodeLinks(links, nextPosition(draft)) }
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

/** Where the last reply starts: a reply is all that follows a user message, tool steps included. */
function lastReplyOf(messages: readonly ThreadMessage[], branch: Branch): string {
  const start = questionIn(messages) + 1
  const { top } = branch.tree
  if (!start && (branch.isUnloaded || (top && top.message?.role !== 'user'))) branch.failUnloaded('The last question')
  return messages[start]?.id ?? fail('not_found', 'There is no reply to regenerate. To retry a request, prepare again.')
}

/** Keeps a list's identity for as long as its items keep theirs. */
function stable<T>(): (next: readonly T[]) => readonly T[] {
  let last: readonly T[] = Object.freeze([])
  return (next) => {
    if (next.length !== last.length || next.some((item, index) => item !== last[index])) last = Object.freeze(next)
    return last
  }
}

/** Opens a conversation in a memory. It writes nothing, so any id can be opened. */
export function openThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S>,
  id: string,
  options: ThreadOptions<T> = {},
): Thread<S, T> {
  const replica = replicaOf(memory)
  checkName(id, 'A thread id')
  checkSpelling(checkObject(options, "openThread's options, such as { shared },"), ['shared', 'schema'])
  if (replica.link.isOnDemand && replica.ledger.elided)
    fail('not_loaded', 'This memory loads its history on demand. Use `await loadThread(memory, id)`, not openThread.')
  const state = stateOf(replica, id, options, !!replica.link.isOnDemand)
  state.tail?.takeAsWhole()
  return handleOn(state)
}

/** With `isPartial`, the handle fetches what it lacks. */
export function stateOf(replica: Replica, id: string, options: ThreadOptions, isPartial: boolean): ThreadState {
  const { ledger } = replica
  const { shared: others = [] } = options
  if (!Array.isArray(others)) fail('invalid_argument', 'shared must be a list of memories.')
  const own = options.schema && replica.scoped(threadScope(id), options.schema)
  const shared = others.map((other) => sharedLayer(replicaOf(other), ledger))
  const twice = shared.find((layer, index) => shared.findIndex(({ prefix }) => prefix === layer.prefix) < index)
  if (twice) fail('invalid_argument', `The space ${quote(twice.replica.options.space)} is in \`shared\` twice.`)
  const branch = new Branch(new Tree(ledger, id))
  const layers = [...shared, userLayer(replica), ...(own ? [threadLayer(own)] : [])]
  const tail = isPartial ? new Tail(replica, branch) : undefined
  return { id, replica, branch, tail, layers, pending: new Pending(), window: {} }
}

export function handleOn<S extends Schema, T extends Schema>(state: ThreadState): Thread<S, T> {
  const { id, replica, branch, tail, layers } = state
  const { ledger } = replica
  const { tree } = branch
  const own = layers.find(({ level }) => level === 'thread')?.replica
  // A handle picks its branch when it opens, not when it is first used.
  branch.read()
  tail?.open()

  const facts = own && createMemory<T>(own)
  const moves = new Emitter<void>(ledger.report)
  const stableMessages = stable<ThreadMessage>()
  const stableRecords = stable<StoredRecord>()
  let summaries: { of: readonly StoredRecord[]; list: readonly Summary[] } | undefined
  let shown: { of: unknown; list: readonly ThreadMessage[] } | undefined
  const messages = () => {
    const read = branch.read()
    if (shown?.of !== read) {
      const late = read.late.flatMap((node) => node.message ?? [])
      // Nothing is known of what is beside the top, so it only holds the others up.
      const all = read.path.messages.concat(late)
      shown = { of: read, list: stableMessages(tree.top?.message ? all.slice(1) : all) }
    }
    return shown.list
  }
  const onThisBranch = (messageId: string) => {
    const node = branch.find(messageId)
    if (!branch.holds(node))
      fail('not_found', `The message ${quote(messageId)} is on another branch. Check it out first.`)
    return node
  }

  return {
    id,
    get messages() {
      return messages()
    },
    get hasEarlier() {
      return branch.isUnloaded || !!tree.top
    },
    async loadEarlier(given = {}) {
      const { count = PAGE, signal, timeoutMs } = checkObject(given, "loadEarlier's options, such as { count },")
      checkSpelling(given, ['count', 'timeoutMs'])
      if (!(count >= 1 && (Number.isInteger(count) || count === Infinity)))
        fail('invalid_argument', 'count must be a whole number, 1 or more, or Infinity.')
      replica.link.used?.(id)
      await tail?.loadEarlier(count, { signal, timeoutMs })
    },
    get summaries() {
      const records = stableRecords([...ledger.records(SUMMARY, id)].sort(compareSaid))
      if (summaries?.of !== records) summaries = { of: records, list: records.flatMap((one) => summaryOf(one) ?? []) }
      return summaries.list
    },
    get info() {
      return detailsOf(ledger, id)
    },
    setInfo: (changes, given) => setInfo(replica, id, changes, given),
    get facts() {
      return (
        facts ?? fail('invalid_argument', 'This thread has no facts of its own. Give openThread a schema for them.')
      )
    },
    append: (message, given) => append(state, message, given),
    edit(messageId, content, given) {
      const node = onThisBranch(messageId)
      const undo = branch.stepBackBefore(node)
      try {
        // An edit answers no request, so it does not go with one that was erased.
        return append(
          node.message?.role === 'user' ? state : { ...state, pending: new Pending() },
          { role: (node.message as Message).role, content },
          given,
        )
      } catch (error) {
        undo()
        throw error
      }
    },
    regenerate(messageId = lastReplyOf(messages(), branch)) {
      const node = onThisBranch(messageId)
      if (node.message?.role !== 'assistant')
        fail('invalid_argument', `${quote(messageId)} is not an assistant message. Use edit.`)
      branch.stepBackBefore(node)
      state.pending.asked(new Question(branch.tree, branch.read().path.messages))
      moves.emit()
    },
    siblings: (messageId) => branch.siblingsOf(branch.find(messageId)).flatMap((node) => node.message ?? []),
    checkout(messageId) {
      branch.checkout(messageId)
      moves.emit()
    },
    prepare: (given) => prepare(state, given) as Promise<unknown> as Promise<Turn<S>>,
    compact: (given) => compact(state, given),
    subscribe(listener) {
      const isOurs = ({ type, topic }: StoredRecord) =>
        topic === id && [MESSAGE, JOURNAL, SUMMARY, THREAD_INFO].includes(type)
      const stop = ledger.subscribe(({ commits, removed, revived, loaded, unloaded }) => {
        const lists = [removed, revived, ...commits.concat(loaded).map(({ records }) => records)]
        if (unloaded.length || lists.some((records) => records.some(isOurs))) listener()
      })
      const stops = [stop, moves.subscribe(listener), tail?.subscribe(listener)]
      return () => {
        for (const end of stops) end?.()
      }
    },
  }
}
