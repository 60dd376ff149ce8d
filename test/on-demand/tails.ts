import { openThread } from 'factweave/prompt'
import { hashText, replicaOf } from '../../packages/core/index.js'
import { device, schema } from '../server/devices.js'
import { localMemory } from '../support/local-memory.js'

/** A device that fetches nothing unasked. */
export async function phoneOf(url, options = {}) {
  const phone = await device(url, { history: 'on-demand', historyCache: { threads: 0 }, ...options })
  await phone.sync()
  return phone
}

/** Differs for any two inputs that differ. */
export const summarize = (messages) => `${messages.length} ${hashText(JSON.stringify(messages))}`

export const requestOf = ({ system, messages, tools, prefix }) => ({ system, messages, tools, prefix })
export const idsOf = (messages) => messages.map(({ id }) => id)
export const heldOf = (memory, type = 'message') => replicaOf(memory).ledger.records(type, 't')

/** The thread on a new device that holds all that these hold. */
export function wholeCopyOf(memory, options = {}, threadOptions = {}) {
  const copy = localMemory(schema, { space: 'u1', ...options })
  copy.merge(memory.changes())
  return openThread(copy, 't', threadOptions)
}

export function chat(thread, exchanges, name = 'm') {
  for (let index = 0; index < exchanges; index++) {
    thread.append({ role: 'user', content: `${name} asks ${index}` })
    thread.append({ role: 'assistant', content: `${name} answers ${index}` })
  }
}

export async function takeTurn(thread, text = 'More?', options = {}) {
  thread.append({ role: 'user', content: text })
  const turn = await thread.prepare(options)
  thread.append({ role: 'assistant', content: `On ${text}` })
  return turn
}

/** The thread "t", compacted after each round of 100 messages, with a turn after that. */
export async function longThread(memory, rounds, options = {}, threadOptions = {}) {
  const thread = openThread(memory, 't', threadOptions)
  for (let round = 0; round < rounds; round++) {
    chat(thread, 49, `r${round}`)
    await thread.compact({ summarize, ...options })
    await takeTurn(thread)
  }
  await memory.sync()
  return thread
}
