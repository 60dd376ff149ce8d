import { defineSchema, fact, openMemory, set } from 'factweave'
import { loadThread, textOf } from 'factweave/prompt'
import { expect, onTestFinished } from 'vitest'
import { z } from 'zod'

export const schema = defineSchema({ city: fact(z.string()), memories: set(z.string()) })

export async function device(url, options = {}) {
  const memory = await openMemory({ schema, space: 'u1', source: 'stated', url, onError() {}, ...options })
  onTestFinished(() => memory.close())
  return memory
}

/** A device with the thread "chat" open. */
export async function chatOn(url, options = {}, id = 'chat') {
  const memory = await device(url, options)
  await memory.sync()
  return { memory, thread: await loadThread(memory, id) }
}

/** A handle in the server's process. */
export async function workerOn(server, options = {}) {
  const memory = await server.open({ schema, space: 'u1', actor: 'assistant', history: 'on-demand', ...options })
  return { memory, thread: await loadThread(memory, 'chat') }
}

const lineOf = (message) =>
  typeof message.content === 'string' || textOf(message)
    ? textOf(message)
    : message.content.map(({ type, id, output }) => (type === 'tool-call' ? `call ${id}` : `${id}: ${output}`)).join()

export const said = ({ messages }) => messages.map((message) => lineOf(message) + (message.stopped ? ' (stopped)' : ''))
export const streamed = ({ live }) => live?.parts.map(({ text, input, output }) => text ?? input ?? output).join('|')
export const shows = (thread, lines) => expect.poll(() => said(thread)).toEqual(lines)

export const call = (...ids) => ({
  role: 'assistant',
  content: ids.map((id) => ({ type: 'tool-call', id, name: 'book', input: {} })),
})
export const result = (id, output = 'done') => ({ role: 'tool', content: [{ type: 'tool-result', id, output }] })

/** A request as a cache reads it. */
export const bytesOf = ({ system, messages }) =>
  [...system.map(({ text }) => text), ...messages.map(({ role, content }) => JSON.stringify([role, content]))].join(
    '\n',
  )

export function gate() {
  let open
  const opened = new Promise((resolve) => {
    open = resolve
  })
  return Object.assign(opened, { open })
}
