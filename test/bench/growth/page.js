// What Chromium runs. The benchmark reaches these as `app.*`.
import { counter, defineSchema, fact, openMemory, set } from 'factweave'
import { search } from 'factweave/agent'
import { listThreads, openThread } from 'factweave/prompt'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import * as z from 'zod'

const schema = defineSchema({ todos: set(z.string()), steps: counter(), 'cents.*': counter(), '*': fact(z.json()) })
const open = () => openMemory({ schema, space: 'quarter', source: 'stated', storage: indexedDbStorage() })
const TURN = { instructions: 'You are a personal assistant.', tokenBudget: 2000 }

/** Writes as a chat client does: a thread for each session, and each message in a commit with its facts. */
export async function fill(sessions) {
  const memory = await open()
  for (const { id, messages } of sessions) {
    const thread = openThread(memory, String(id))
    let receipt
    for (const { role, text, at, ops = [] } of messages) {
      const facts = (tx) => {
        for (const { op, key, value } of ops) op === 'retract' ? tx.retract(key) : tx[op](key, value)
      }
      receipt = thread.append({ role, content: text }, { saidAt: at, facts }).receipt
    }
    await receipt?.saved()
  }
  const megabytes = memory.changes().length / 1e6
  await memory.close()
  return megabytes
}

/** Milliseconds of each step of an app's start, and how many messages it found. */
export async function start(threadId) {
  const times = {}
  const time = async (name, run) => {
    const began = performance.now()
    const result = await run()
    times[name] = performance.now() - began
    return result
  }
  const memory = await time('open from IndexedDB', open)
  const threads = await time('then read all facts, list the threads and read the latest', () => {
    const all = listThreads(memory)
    return memory.entries().length && openThread(memory, all[0].id).messages.length && all
  })
  await time("then a new thread's first turn", () => {
    const thread = openThread(memory, threadId)
    thread.append({ role: 'user', content: 'What is on my list?' })
    return thread.prepare(TURN)
  })
  await time('then the first search, which builds the index', () => search(memory, 'budget meeting'))
  await time('then the second search', () => search(memory, 'weekend travel'))
  await memory.close()
  return { times, messages: threads.reduce((sum, { messageCount }) => sum + messageCount, 0) }
}
