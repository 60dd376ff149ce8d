import {
  asksForReply,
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
  replicaOf,
  type Schema,
  type StoredRecord,
  THREAD_INFO,
  threadScope,
} from '../core/index.js'
import { Branch } from './conversation/branch.js'
import { silentMessages } from './conversation/marks.js'
import { Pending, Question } from './conversation/question.js'
import { summaryOf } from './conversation/summary-value.js'
import { Tree } from './conversation/tree.js'
import { sharedLayers, threadLayer, userLayer } from './journal/layers.js'
import { detailsOf, setInfo } from './list/info.js'
import { answersAsk, approve, ask, askAgain, askMark, marksOfResult, retry, stop } from './live/controls.js'
import { switchboardOf } from './live/switchboard.js'
import { LiveView } from './live/view.js'
import { type Message, questionIn, type ThreadMessage } from './messages/message.js'
import { JOURNAL, MESSAGE, SUMMARY } from './messages/record-types.js'
import { PAGE, Tail } from './tail/tail.js'
import { append } from './turn/append.js'
import { compact } from './turn/compact.js'
import { prepare } from './turn/prepare.js'
import { stateOfHandle, statesOfHandles, type ThreadState } from './turn/thread-state.js'
import type { SharedMemory, Summary, Thread, ThreadOptions, Turn } from './types.js'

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
  const shared = sharedLayers(replica, options.shared ?? [])
  const own = options.schema && replica.scoped(threadScope(id), options.schema)
  const branch = new Branch(new Tree(ledger, id))
  const layers = [...shared, userLayer(replica), ...(own ? [threadLayer(own)] : [])]
  const tail = isPartial ? new Tail(replica, branch) : undefined
  return { id, replica, branch, tail, layers, pending: new Pending(), window: {} }
}

/** Gives a handle the memories that another shows, and then these. */
export function shareWith(handle: object, like: object, more: readonly SharedMemory[]): void {
  const [state, { layers }] = [stateOfHandle(handle), stateOfHandle(like)]
  const shared = sharedLayers(
    state.replica,
    more,
    layers.filter(({ level }) => level === 'shared'),
  )
  state.layers = [...shared, userLayer(state.replica), ...layers.filter(({ level }) => level === 'thread')]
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
  const view = new LiveView(state)
  let shown: { of: unknown; replaced: string | undefined; list: readonly ThreadMessage[] } | undefined
  const messages = () => {
    const read = branch.read()
    const { owed } = view
    const replaced = owed?.state === 'dropped' ? undefined : owed?.again?.replaces
    if (shown?.of !== read || shown.replaced !== replaced) {
      const late = read.late.flatMap((node) => node.message ?? [])
      // Nothing is known of what is beside the top, so it only holds the others up.
      const all = read.path.messages.concat(late).slice(tree.top?.message ? 1 : 0)
      const end = replaced === undefined ? -1 : all.findIndex(({ id }) => id === replaced)
      const list = tree.hasAsks
        ? all.slice(0, end < 0 ? undefined : end).filter((one) => !silentMessages.has(one))
        : all
      shown = { of: read, replaced, list: stableMessages(list) }
    }
    return shown.list
  }
  const onThisBranch = (messageId: string) => {
    const node = branch.find(messageId)
    if (!branch.holds(node))
      fail('not_found', `The message ${quote(messageId)} is on another branch. Check it out first.`)
    return node
  }
  const replyOnThisBranch = (messageId: string) => {
    const node = onThisBranch(messageId)
    if (node.message?.role !== 'assistant')
      fail('invalid_argument', `${quote(messageId)} is not an assistant message. Use edit.`)
    return node
  }

  // From now on it hears of a reply that is under way.
  void view.owed

  const handle: Thread<S, T> = {
    id,
    get live() {
      return view.live
    },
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
    append: (message, given) => append(state, message, given, { marks: marksOfResult(state, message) }),
    ask(content, given = {}) {
      const { id: messageId, ...options } = checkObject(given, "ask's options, such as { id },")
      const asked = ask(state, { role: 'user', content, id: messageId }, options)
      void view.owed
      return asked
    },
    stop() {
      const receipt = stop(state)
      moves.emit()
      return receipt
    },
    retry: () => retry(state),
    approve: (...decision) => approve(state, ...decision),
    edit(messageId, content, given) {
      const node = onThisBranch(messageId)
      const undo = branch.stepBackBefore(node)
      try {
        // An edit answers no request, so it does not go with one that was erased.
        return append(
          node.message?.role === 'user' ? state : { ...state, pending: new Pending() },
          { role: (node.message as Message).role, content },
          given,
          { marks: node.message?.role === 'user' && node.marks.ask !== undefined ? askMark(state) : {} },
        )
      } catch (error) {
        undo()
        throw error
      }
    },
    regenerate(given) {
      if (given !== undefined && given !== view.owed?.again?.replaces) replyOnThisBranch(given)
      if (view.owed?.state === 'due') handle.stop()
      const messageId = given ?? view.owed?.again?.replaces ?? lastReplyOf(messages(), branch)
      if (messageId === view.owed?.again?.replaces) branch.checkout(messageId)
      const node = replyOnThisBranch(messageId)
      if (answersAsk(state, node)) askAgain(state, messageId)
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
      const ofRecords = ledger.subscribe(({ commits, removed, revived, loaded, unloaded }) => {
        const lists = [removed, revived, ...commits.concat(loaded).map(({ records }) => records)]
        if (!unloaded.length && !lists.some((records) => records.some(isOurs))) return
        if (lists.some((records) => records.some(asksForReply))) switchboardOf(replica).watch()
        listener()
      })
      const ofStream = switchboardOf(replica).changes.subscribe((thread) => thread === id && listener())
      const stops = [ofRecords, ofStream, moves.subscribe(listener), tail?.subscribe(listener)]
      return () => {
        for (const end of stops) end?.()
      }
    },
  }
  statesOfHandles.set(handle, state)
  return handle
}
