import { openBlocks } from '../../../agent/blocks/index.js'
import { learn, threadsToLearn } from '../../../agent/learn/learn.js'
import { asError, CLOSING_PREFIX, getOrAdd, type Memory, replicaOf } from '../../../core/index.js'
import { loadThread, type Thread } from '../../../prompt/index.js'
import type { AnswerOptions, Feed, Server } from '../../../server/public.js'
import { Helper } from './helper.js'
import { memoryFor } from './minds.js'
import { type AssistantOptions, contextOf, settingsFor } from './options.js'

const FEED = 'factweave:learning'
const QUIET_MS = 120_000
const LEAST_RETRY_MS = 1000
/** To start an assistant on a store that has years of history must not send all of that to a model. */
const REACH_MS = 7 * 86_400_000

const SHARED = 'Other characters read this memory too. Keep nothing that the user confides to this one alone.'

export const mayLearn = ({ learning, forTurn, personas }: AssistantOptions): boolean =>
  learning !== false || !!forTurn || !!personas

/** What a user says while their learning is off must not be learned once it is on again. */
export const leaveUnlearned = (thread: Thread, signal: AbortSignal | undefined): Promise<unknown> =>
  learn(thread, { generate: async () => ({ changes: [] }), since: Date.now() - REACH_MS, signal })

/** Learns from one thread, with the settings of its turns. It reports a failure, and then resolves to false. */
export async function learnFrom(
  options: AssistantOptions,
  memory: Memory,
  thread: Thread,
  given: AbortSignal | undefined,
): Promise<boolean> {
  const ended = new AbortController()
  const signal = AbortSignal.any([ended.signal, ...(given ? [given] : [])])
  const context = contextOf(options, memory, thread.id, signal)
  try {
    const settings = await settingsFor(options, context)
    const { learning = {}, filter = () => true, memoryTools, embed } = settings
    if (!learning) return true
    const { review } = learning
    const instructions = [context.persona !== undefined && SHARED, learning.instructions].filter(Boolean).join('\n')
    const replica = replicaOf(memory)
    const blocks = openBlocks(replica.schema, settings.blocks)
    await learn(thread, {
      ...{ instructions, embed, signal, since: replica.now() - REACH_MS },
      generate: new Helper(settings, (usage) => options.onUsage?.(usage, context)).generate,
      review: review && ((proposal) => review(proposal, context)),
      filter: (key) => filter(key) && !blocks.some((block) => block.owns(key)),
      maxSource: memoryTools ? memoryTools.maxSource : undefined,
    })
    return true
  } catch (cause) {
    if (!given?.aborted) replicaOf(memory).ledger.report(asError(cause, 'callback_failed', 'Learning failed'))
    return false
  } finally {
    ended.abort()
  }
}

/** Follows the feed, and learns from each thread that the assistant has answered once that has gone quiet. */
export function serveLearning(
  options: AssistantOptions,
  server: Pick<Server, 'feed'>,
  { schema, actor }: AnswerOptions,
): Feed {
  const { learnAfterMs = QUIET_MS } = options
  /** When to look at a space, whose changes cost no read until then, or to try again a thread that has failed. */
  const dueAt = new Map<string, number>()
  let sweptAt = Date.now()
  return server.feed(FEED, async ({ space, signal, again, open }) => {
    const [now, whole] = [Date.now(), JSON.stringify([space])]
    const waitMs = getOrAdd(dueAt, whole, () => now + learnAfterMs) - now
    if (waitMs > 0) return again(waitMs)
    dueAt.delete(whole)
    // What is long overdue has been dealt with by another node, or has changed.
    if (now - sweptAt > QUIET_MS) {
      sweptAt = now
      for (const [name, at] of dueAt) if (now - at > QUIET_MS) dueAt.delete(name)
    }
    const opened = await open({ schema, actor })
    try {
      const memory = memoryFor(replicaOf(opened))
      for (const { id, updatedAt } of await threadsToLearn(memory, now - REACH_MS, { signal })) {
        const [name, quietMs] = [JSON.stringify([space, id, updatedAt]), Math.abs(now - updatedAt)]
        const leftMs = Math.max(learnAfterMs - quietMs, (dueAt.get(name) ?? 0) - now)
        if (quietMs < learnAfterMs) dueAt.set(whole, Math.min(dueAt.get(whole) ?? Infinity, now + leftMs))
        if (leftMs > 0) again(leftMs)
        const thread = leftMs > 0 ? undefined : await loadThread(memory, id, { signal })
        if (!thread?.messages.some((message) => message.id.startsWith(CLOSING_PREFIX))) continue
        dueAt.delete(name)
        if (await learnFrom(options, memory, thread, signal)) continue
        // Each try doubles the wait, so a thread that always fails costs about a dozen.
        const ms = Math.max(quietMs, LEAST_RETRY_MS)
        dueAt.set(name, now + ms)
        again(ms)
      }
    } finally {
      await opened.close()
    }
  })
}
