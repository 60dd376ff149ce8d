import {
  type AnyMemory,
  checkObject,
  checkSpelling,
  createMemory,
  fail,
  isObject,
  type Memory,
  replicaOf,
  SOURCES,
  type WaitOptions,
} from '../../core/index.js'
import {
  alone,
  isLearnedUpTo,
  isTemporary,
  type ListedThread,
  learnedIn,
  loadThread,
  loadThreads,
  markLearned,
  stateOfHandle,
  type Thread,
  type ThreadMessage,
  textOf,
} from '../../prompt/index.js'
import { learnBatch, type Tally } from './learn-batch.js'
import { LONGEST_MESSAGE } from './request.js'
import type { Learned, LearnOptions } from './types.js'

/** One request reads at most this many of the user's messages, and about this many characters of them. */
const BATCH_MESSAGES = 20
const BATCH_LENGTH = 12_000

function firstBatch(messages: readonly ThreadMessage[]): ThreadMessage[] {
  let length = 0
  return messages.slice(0, BATCH_MESSAGES).filter((message, at) => {
    length += Math.min(textOf(message).length, LONGEST_MESSAGE)
    return !at || length <= BATCH_LENGTH
  })
}

async function learnThread(thread: Thread, options: LearnOptions, tally: Tally): Promise<void> {
  const state = stateOfHandle(thread)
  const { id, replica, tail } = state
  const { signal, since = Number.NEGATIVE_INFINITY } = options
  const isOnline = () => replica.link.status.connection === 'connected'
  const said = () => thread.messages.filter((message) => message.role === 'user' && textOf(message).trim())
  // A server may refuse the mark, which must not make a loop.
  const read = new Set<string>()
  const unread = () => {
    const isLearned = learnedIn(state)
    return said().filter((message) => message.saidAt >= since && !read.has(message.id) && !isLearned(message))
  }
  await alone(replica, `learn\n${id}`, async () => {
    // The last to hold the lease has stored all that it did.
    if (isOnline()) await replica.link.sync({ signal })
    if (isOnline() && tail?.isStale) await tail.fill({ signal })
    while (thread.hasEarlier && unread()[0] === said()[0]) await thread.loadEarlier({ signal, count: 200 })
    try {
      for (let left = unread(); left.length; left = unread()) {
        const [batch, last] = [firstBatch(left), thread.messages[thread.messages.length - 1]?.id]
        await learnBatch(createMemory(replica), thread, batch, options, tally)
        for (const message of batch) read.add(message.id)
        // A mark would bring back a thread that has been erased meanwhile.
        if (!thread.messages.length) break
        markLearned(state, batch, batch.length === left.length ? last : undefined)
      }
    } finally {
      if (isOnline()) await replica.link.sync({ signal })
    }
  })
}

/** The threads that have changed since they were last learned from, oldest first. */
export async function threadsToLearn(memory: Memory, since: number, wait: WaitOptions): Promise<ListedThread[]> {
  const { ledger } = replicaOf(memory)
  const found: ListedThread[] = []
  for (const archived of [false, true]) {
    for (let after: string | undefined, isFirst = true; isFirst || after; isFirst = false) {
      const { threads, next } = await loadThreads(memory, { signal: wait.signal, archived, after })
      for (const one of threads) {
        const { id, lastMessage, updatedAt } = one
        if (updatedAt >= since && lastMessage && !isTemporary(id) && !isLearnedUpTo(ledger, id, lastMessage.id))
          found.push(one)
      }
      after = threads.some(({ pinned, updatedAt }) => !pinned && updatedAt < since) ? undefined : next
    }
  }
  return found.sort((a, b) => a.updatedAt - b.updatedAt)
}

export function checkLearning(options: Partial<LearnOptions>): void {
  const { review, filter, instructions = '', maxSource = 'stated', since = 0 } = checkObject(options, "learn's options")
  checkSpelling(options, ['generate', 'instructions', 'review', 'filter', 'maxSource', 'embed', 'since', 'timeoutMs'])
  if ([review, filter].some((one) => one !== undefined && typeof one !== 'function'))
    fail('invalid_argument', 'review and filter must be functions.')
  if (typeof instructions !== 'string') fail('invalid_argument', 'instructions must be a string.')
  if (!SOURCES.includes(maxSource)) fail('invalid_argument', 'maxSource must be "stated", "observed" or "inferred".')
  if (typeof since !== 'number' || Number.isNaN(since)) fail('invalid_argument', 'since must be epoch milliseconds.')
}

/**
 * Has a model read the user's messages that nobody has learned from yet, in one thread or in all of a memory's, and
 * keeps what passes the checks. If it fails, what it had not finished is read at the next call.
 */
export async function learn(source: Pick<Thread, 'id' | 'live'> | AnyMemory, options: LearnOptions): Promise<Learned> {
  checkLearning(options)
  if (typeof options.generate !== 'function')
    fail('invalid_argument', 'learn needs `generate`, which calls your model.')
  const tally: Tally = { messages: 0, applied: [], waiting: [], dropped: [] }
  const { signal, since = Number.NEGATIVE_INFINITY } = options
  if (isObject(source) && 'space' in source) {
    // One thread that the model cannot cope with must not hold up the others.
    let malformed: unknown
    for (const { id } of await threadsToLearn(source as Memory, since, options))
      await learnThread(await loadThread(source as Memory, id, { signal }), options, tally).catch((error) => {
        if (error?.code !== 'malformed') throw error
        malformed ??= error
      })
    if (malformed) throw malformed
  } else if (!isTemporary(stateOfHandle(source).id)) await learnThread(source as Thread, options, tally)
  return tally
}
