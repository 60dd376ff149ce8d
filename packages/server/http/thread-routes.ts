import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import {
  EMPTY_COMMIT,
  FactweaveError,
  fail,
  hashText,
  isPlace,
  type Json,
  type Memory,
  replicaOf,
  subjectsOfThread,
  type WaitOptions,
} from '../../core/index.js'
import { askAt, loadThread, loadThreads, type Message, once, type Thread } from '../../prompt/index.js'
import { Rights } from '../admission/rights.js'
import { reading, writing } from './lend-memory.js'
import { assertNotErasedSince } from './retries.js'
import { type Call, defineRoute } from './route.js'
import { idempotencyKey, json, name, stored, time, timeoutMs } from './shapes.js'
import { asMessage, content, details, givenMessage, live, message, withoutReceipt } from './thread-shapes.js'
import { fetchCited, onDisk } from './write-routes.js'

/** How long another node gets to tell of a reply that it is streaming. */
const STREAM_WAIT_MS = 100

export function assertMayAnswer({ grant }: Call): void {
  if (grant && !new Rights(grant).mayAnswer) fail('forbidden', 'The grant is read-only, or lacks the right "threads".')
}

/** Lends a handle under the caller's grant. */
export function writingThread<T>(
  call: Call,
  { thread, timeoutMs }: { thread: string; timeoutMs: number },
  work: (thread: Thread, wait: WaitOptions, memory: Memory) => Promise<T>,
): Promise<T> {
  assertMayAnswer(call)
  const wait = { signal: call.signal, timeoutMs }
  return writing(call, { timeoutMs }, async (memory) => work(await loadThread(memory, thread, wait), wait, memory))
}

async function hearStream(thread: Thread): Promise<void> {
  for (let ms = 0; ms < STREAM_WAIT_MS && thread.live?.status === 'waiting'; ms += 5) await sleep(5)
}

/** A message's own id, or one that follows from the request's key. It fails if the message has been erased since. */
function idFor(call: Call, memory: Memory, thread: Thread, given: string | undefined, key: string | undefined) {
  const id = given ?? (key && hashText(JSON.stringify([thread.id, key])).slice(0, 20))
  if (id && !thread.messages.some((one) => one.id === id))
    assertNotErasedSince(call, memory, subjectsOfThread(thread.id).repeating([id]))
  return id
}

export const threadsRoute = defineRoute(
  {
    name: 'threads',
    method: 'GET',
    summary: 'List threads: those that are pinned, and then the most recently updated.',
    input: z.strictObject({
      limit: z.int().min(1).max(1000).default(50),
      cursor: z.string().refine(isPlace, 'Give the `next` of the page before').optional(),
      archived: z.boolean().optional().describe('List the archived threads instead.'),
      timeoutMs,
    }),
    output: z.object({
      threads: z.array(z.object({ id: z.string(), updatedAt: z.int(), ...details, lastMessage: message.optional() })),
      next: z.string().optional().describe('The `cursor` of the next page. Left out on the last.'),
    }),
  },
  ({ cursor: after, ...options }, call) =>
    reading(call, { timeoutMs: options.timeoutMs }, async (memory) => {
      const { threads, next, mayBeIncomplete } = await loadThreads(memory, { ...options, after, signal: call.signal })
      return mayBeIncomplete ? fail('timeout', 'The list of threads could not be read in time.') : { threads, next }
    }),
)

export const threadInfoRoute = defineRoute(
  {
    name: 'threads',
    method: 'POST',
    summary: "Change a thread's title and the like. A field that is left out stays, and null clears one.",
    input: z.strictObject({
      thread: name,
      title: z.string().nullish(),
      archived: z.boolean().nullish(),
      pinned: z.boolean().nullish(),
      metadata: z.record(z.string(), json).nullish(),
      madeFrom: z.array(name).optional().describe('The messages whose erasure is to take these words too.'),
      idempotencyKey,
      timeoutMs,
    }),
    output: z.object(stored),
  },
  ({ thread, timeoutMs, madeFrom, metadata, idempotencyKey, ...changes }, call) =>
    writingThread(call, { thread, timeoutMs }, async (handle, wait, memory) => {
      await fetchCited(memory, [{ evidence: { messages: madeFrom } }], wait)
      const set = () => {
        assertNotErasedSince(call, memory, subjectsOfThread(thread).repeating([]))
        return handle.setInfo({ ...changes, metadata: metadata as Record<string, Json> }, { madeFrom })
      }
      try {
        return await onDisk(once(handle, idempotencyKey, set), wait)
      } catch (error) {
        // All that the store has under those ids has been fetched, so no retry would find more.
        if (!(error instanceof FactweaveError && error.code === 'not_loaded')) throw error
        return fail('not_found', "madeFrom names an id that is not among this thread's messages.")
      }
    }),
)

export const messagesRoute = defineRoute(
  {
    name: 'messages',
    method: 'GET',
    summary: "A page of a thread's messages, oldest first, and the reply that is owed.",
    input: z.strictObject({
      thread: name,
      limit: z.int().min(1).max(1000).default(50),
      before: name.optional().describe('The id of the first message of the page after this one.'),
      timeoutMs,
    }),
    output: z.object({ messages: z.array(message), hasEarlier: z.boolean(), live: live.optional(), ...details }),
  },
  ({ thread: id, limit, before, timeoutMs }, call) =>
    reading(call, { timeoutMs }, async (memory) => {
      const wait = { signal: call.signal, timeoutMs }
      const thread = await loadThread(memory, id, wait)
      await hearStream(thread)
      const endOf = () =>
        before === undefined ? thread.messages.length : thread.messages.findIndex(({ id }) => id === before)
      for (let count = limit; thread.hasEarlier && endOf() < limit; count *= 2)
        await thread.loadEarlier({ ...wait, count })
      const end = endOf()
      if (end < 0) fail('not_found', 'The message that `before` names is not in this thread.')
      const messages = thread.messages.slice(Math.max(0, end - limit), end)
      return { messages, hasEarlier: thread.hasEarlier || end > limit, live: thread.live, ...thread.info }
    }),
)

export const appendRoute = defineRoute(
  {
    name: 'messages',
    method: 'POST',
    summary: 'Append a message that wants no reply, or the result that a paused reply waits for.',
    input: z.strictObject({ thread: name, message: givenMessage, saidAt: time.optional(), idempotencyKey, timeoutMs }),
    output: z.object({ ...stored, message }),
  },
  ({ message, saidAt, idempotencyKey, ...where }, call) =>
    writingThread(call, where, async (thread, wait, memory) => {
      const id = idFor(call, memory, thread, message.id, idempotencyKey)
      const appended = thread.append(asMessage({ ...message, id }), { saidAt })
      return { ...(await onDisk(appended.receipt, wait)), message: withoutReceipt(appended) }
    }),
)

export const askRoute = defineRoute(
  {
    name: 'ask',
    method: 'POST',
    summary: 'Append a user message that wants a reply.',
    input: z.strictObject({
      thread: name,
      content,
      id: name.optional().describe("The message's id. To send the same message under it again adds nothing."),
      idempotencyKey,
      utcOffset: z.int().min(-1439).max(1439).default(0).describe("Minutes by which the user's clock is ahead of UTC."),
      timeoutMs,
    }),
    output: z.object({ ...stored, message }),
  },
  ({ content, id: given, idempotencyKey, utcOffset, ...where }, call) =>
    writingThread(call, where, async (thread, wait, memory) => {
      const id = idFor(call, memory, thread, given, idempotencyKey)
      const asked = askAt(thread, { role: 'user', content: content as Message['content'], id }, utcOffset)
      return { ...(await onDisk(asked.receipt, wait)), message: withoutReceipt(asked) }
    }),
)

export const turnRoute = defineRoute(
  {
    name: 'turn',
    method: 'POST',
    summary: 'Stop, retry or regenerate a reply, edit a message, or approve or deny a tool call.',
    input: z.strictObject({
      thread: name,
      action: z.enum(['stop', 'retry', 'regenerate', 'edit', 'approve', 'deny']),
      id: name.optional().describe('The message to regenerate or to edit, or the tool call.'),
      content: content.optional().describe('For `edit`.'),
      reason: z.string().optional().describe('For `deny`. The model is told.'),
      idempotencyKey,
      timeoutMs,
    }),
    output: z.object({ live: live.optional() }),
  },
  ({ action, id, content, reason, idempotencyKey, ...where }, call) =>
    writingThread(call, where, async (thread, wait, memory) => {
      const need = <T>(value: T | undefined, field: string) =>
        value ?? fail('invalid_argument', `${action} needs ${field}.`)
      await hearStream(thread)
      const isLacking = () =>
        ['regenerate', 'edit'].includes(action) &&
        !thread.messages.some((one) => (id === undefined ? one.role === 'user' : one.id === id))
      for (let count = 50; thread.hasEarlier && isLacking(); count *= 2) await thread.loadEarlier({ ...wait, count })
      const act = () => {
        if (action === 'stop' || action === 'retry') return thread[action]()
        if (action === 'edit')
          return thread.edit(need(id, 'id'), need(content, 'content') as Message['content']).receipt
        if (action !== 'regenerate') return thread.approve(need(id, 'id'), action === 'approve', reason)
        thread.regenerate(id)
        return replicaOf(memory).receipt(EMPTY_COMMIT)
      }
      await once(thread, idempotencyKey, act).synced(wait)
      await memory.sync(wait)
      return { live: thread.live }
    }),
)
