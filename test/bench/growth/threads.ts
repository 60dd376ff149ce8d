import { strictEqual } from 'node:assert/strict'
import { listThreads, openThread } from 'factweave/prompt'
import type { Scenario } from './meter.js'
import { addFacts, open, replicaFrom, sentence, TURN } from './spaces.js'

const say = (thread, index: number) =>
  thread.append({ role: index % 2 ? 'assistant' : 'user', content: sentence(index) })

/** A fact changes, the user speaks, a request is built and the model replies. */
async function takeTurn(memory, thread, index: number) {
  memory.set(`fact.${index % 100}`, `changed in turn ${index}`)
  say(thread, index * 2)
  await thread.prepare(TURN)
  say(thread, index * 2 + 1)
}

export const messages: Scenario = {
  unit: 'messages in a thread',
  usual: 500,
  async run(size, { flat, linear, cold }) {
    const memory = await open()
    addFacts(memory, 100)
    const thread = openThread(memory, 'long')
    // A journal entry for every turn would make the filling quadratic, as each request holds the whole thread.
    for (let turn = 0; turn < size / 2; turn++) {
      if (turn % 10 === 0) await takeTurn(memory, thread, turn)
      else for (const index of [turn * 2, turn * 2 + 1]) say(thread, index)
    }
    const changes = memory.changes()
    await linear('open the thread and read it', 3, () => strictEqual(openThread(memory, 'long').messages.length, size))
    await linear('a turn, whose request holds them all', 3, (index) => takeTurn(memory, thread, size + index))
    await flat('append', 20, (index) => say(thread, index))
    await memory.close()
    await cold('load, open the thread and prepare', async () => {
      const fresh = await replicaFrom(changes)
      await takeTurn(fresh, openThread(fresh, 'long'), size)
      return fresh
    })
  },
}

export const threads: Scenario = {
  unit: 'threads',
  usual: 300,
  async run(size, { flat, linear, cold }) {
    const memory = await open()
    addFacts(memory, 100)
    for (let index = 0; index < size; index++) await takeTurn(memory, openThread(memory, `chat-${index}`), index)
    const changes = memory.changes()
    await flat('open one and read it', 50, (index) => openThread(memory, `chat-${index % size}`).messages)
    await linear('list', 10, () => strictEqual(listThreads(memory).length, size))
    await flat("a new thread's first turn", 10, (index) => takeTurn(memory, openThread(memory, `new-${index}`), index))
    await memory.close()
    await cold('load and list', async () => {
      const fresh = await replicaFrom(changes)
      strictEqual(listThreads(fresh).length, size)
      return fresh
    })
  },
}

export const compacted: Scenario = {
  unit: 'messages in a thread, compacted at every 100',
  usual: 500,
  async run(size, { flat, linear }) {
    const memory = await open()
    addFacts(memory, 100)
    const thread = openThread(memory, 'long')
    const compact = () => thread.compact({ summarize: () => 'They talked about trains.', keep: 20 })
    const regenerate = async (index: number) => {
      thread.regenerate()
      await thread.prepare(TURN)
      say(thread, index * 2 + 1)
    }
    for (let turn = 1; turn <= size / 2; turn++) {
      await takeTurn(memory, thread, turn)
      if (turn % 125 === 0) await regenerate(turn)
      if (turn % 50 === 0) await compact()
    }
    await flat('a turn', 5, (index) => takeTurn(memory, thread, size + index))
    // A summary's record names each message that it covers, up to some thousands.
    await flat('two messages and a compaction', 1, (index) => {
      for (const offset of [0, 1]) say(thread, index * 2 + offset)
      return compact()
    })
    await linear('a reply regenerated, which reads the path again', 1, regenerate)
    await memory.close()
  },
}
