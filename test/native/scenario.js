// An app's use of the public API, run unchanged on Node, Chromium and Hermes.
import { counter, defineSchema, fact, list, openMemory, presence, set } from 'factweave'
import { pack } from 'factweave/agent'
import { openThread, render, toAnthropic } from 'factweave/prompt'
import { keyValueStorage } from 'factweave/storage/native'
import { z } from 'zod'

const schema = defineSchema({
  city: fact(z.string()),
  'pref.*': fact(z.json()),
  todos: set(z.string()),
  log: list(z.string()),
  steps: counter(),
})

// Engines and locales disagree on how these sort, and have disagreed on how the values print.
const NAMES = ['a', 'B', 'Z', 'ä', 'é', 'e\u0301', 'ß', 'İ', '10', '9', '_', '東京', '😀', '\uff5e']
const VALUES = [0.1 + 0.2, 1e21, 5e-324, 'half \ud83d', 'a\u2028b\n</memory>', { b: 1, 10: 2, 9: [null] }, 'שלום']

function newStore() {
  const rows = new Map()
  return {
    getItem: async (key) => rows.get(key),
    setItem: async (key, value) => rows.set(key, value),
    removeItem: async (key) => rows.delete(key),
    getAllKeys: async () => [...rows.keys()],
  }
}

/** Resolves with the address of a socket, once the client has sent its presence on it. */
async function firstContact(open) {
  let heard
  const address = new Promise((resolve) => {
    heard = resolve
  })
  class Socket {
    constructor(url) {
      Object.assign(this, { readyState: 1, OPEN: 1, send: ([type]) => type === 1 && heard(url), close() {} })
      setTimeout(() => this.onopen(), 0)
    }
  }
  const memory = await open({ url: 'ws://localhost', auth: 'token', WebSocket: Socket })
  presence(memory).set('é')
  await address
  await memory.close()
  return address
}

export async function scenario() {
  let time = Date.UTC(2025, 0, 1)
  const errors = []
  const common = { schema, space: 'u1', source: 'stated', now: () => time, onError: (e) => errors.push(e.message) }
  const open = (options) => openMemory({ ...common, ...options })
  const storage = keyValueStorage(newStore())
  const [phone, agent] = [await open({ storage }), await open({ source: 'inferred' })]

  phone.set('city', 'Lisboa')
  agent.set('city', 'Porto')
  for (const [index, name] of NAMES.entries()) {
    const writer = index % 3 ? phone : agent
    time += 1000
    writer.commit((tx) => {
      tx.set(`pref.${name}`, VALUES[index % VALUES.length])
      tx.add('todos', name)
      tx.append('log', name)
      tx.increment('steps', index)
    })
  }
  phone.merge(agent.changes())
  phone.erase('pref.Z')
  await Promise.all([phone.close(), agent.close()])

  const memory = await open({ storage })
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'Olá' })
  await thread.prepare({ instructions: 'Be brief.' })
  thread.append({ role: 'assistant', content: 'Olá!' })
  memory.set('city', '東京')
  thread.append({ role: 'user', content: 'I moved.' })
  const result = {
    whole: render(memory.pin()).text,
    budgeted: render(memory.pin(), { tokenBudget: 100 }).text,
    request: JSON.stringify(toAnthropic(await thread.prepare({ instructions: 'Be brief.' }))),
    packed: (await pack(memory, { query: '東京 steps', tokenBudget: 80 })).text,
    address: await firstContact(open),
    errors,
  }
  await memory.close()
  return result
}
