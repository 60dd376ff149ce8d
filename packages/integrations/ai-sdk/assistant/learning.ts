import { generateText, jsonSchema, type LanguageModelUsage, NoObjectGeneratedError, Output } from 'ai'
import { openBlocks } from '../../../agent/blocks/index.js'
import { learn, threadsToLearn } from '../../../agent/learn/learn.js'
import type { Generate } from '../../../agent/learn/types.js'
import { asError, CLOSING_PREFIX, getOrAdd, type Memory, replicaOf } from '../../../core/index.js'
import { loadThread, type Thread } from '../../../prompt/index.js'
import type { AnswerOptions, Feed, Server } from '../../../server/public.js'
import { memoryFor } from './minds.js'
import { type AssistantOptions, contextOf, settingsFor, type TurnSettings } from './options.js'

const FEED = 'factweave:learning'
const QUIET_MS = 120_000
const LEAST_RETRY_MS = 1000
const MOST_RETRIES = 10_000
/** To start an assistant on a store that has years of history must not send all of that to a model. */
const REACH_MS = 7 * 86_400_000

const SHARED = 'Other characters read this memory too. Keep nothing that the user confides to this one alone.'

export const mayLearn = ({ learning, forTurn, personas }: AssistantOptions): boolean =>
  learning !== false || !!forTurn || !!personas

/** What a user says while their learning is off must not be learned once it is on again. */
export const leaveUnlearned = (thread: Thread, signal: AbortSignal | undefined): Promise<unknown> =>
  learn(thread, { generate: async () => ({ changes: [] }), since: Date.now() - REACH_MS, signal })

function generatorOf(settings: TurnSettings, onUsage: (usage: LanguageModelUsage) => void): Generate {
  const { model, helperModel = model, settings: { headers, maxRetries } = {} } = settings
  return ({ system, prompt, schema }, { signal: abortSignal }) => {
    const output = Output.object({ schema: jsonSchema(schema) })
    return generateText({ model: helperModel, system, prompt, output, headers, maxRetries, abortSignal }).then(
      (result) => {
        onUsage(result.usage)
        return result.text
      },
      (error) => {
        if (!NoObjectGeneratedError.isInstance(error)) throw error
        if (error.usage) onUsage(error.usage)
        return error.text
      },
    )
  }
}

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
      generate: generatorOf(settings, (usage) => options.onUsage?.(usage, context)),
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
  /** When to look at each space. Until then its changes cost no read. */
  const dueAt = new Map<string, number>()
  const retryAt = new Map<string, number>()
  return server.feed(FEED, async ({ space, signal, again, open }) => {
    const now = Date.now()
    // Those that another node has dealt with.
    for (const [other, at] of dueAt) {
      if (now - at < QUIET_MS) break
      if (other !== space) dueAt.delete(other)
    }
    const waitMs = getOrAdd(dueAt, space, () => now + learnAfterMs) - now
    if (waitMs > 0) return again(waitMs)
    dueAt.delete(space)
    const opened = await open({ schema, actor })
    try {
      const memory = memoryFor(replicaOf(opened))
      for (const { id, updatedAt } of await threadsToLearn(memory, now - REACH_MS, { signal })) {
        const [name, quietMs] = [JSON.stringify([space, id, updatedAt]), Math.abs(now - updatedAt)]
        const leftMs = Math.max(learnAfterMs - quietMs, (retryAt.get(name) ?? 0) - now)
        if (quietMs < learnAfterMs) dueAt.set(space, Math.min(dueAt.get(space) ?? Infinity, now + leftMs))
        if (leftMs > 0) again(leftMs)
        const thread = leftMs > 0 ? undefined : await loadThread(memory, id, { signal })
        if (!thread?.messages.some((message) => message.id.startsWith(CLOSING_PREFIX))) continue
        retryAt.delete(name)
        if (await learnFrom(options, memory, thread, signal)) continue
        // Each try doubles the wait, so a thread that always fails costs about a dozen.
        const ms = Math.max(quietMs, LEAST_RETRY_MS)
        if (retryAt.size >= MOST_RETRIES) retryAt.clear()
        retryAt.set(name, now + ms)
        again(ms)
      }
    } finally {
      await opened.close()
    }
  })
}
