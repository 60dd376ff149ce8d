import { once } from 'node:events'
import { counter, defineSchema, fact, openMemory, set } from 'factweave'
import { onTestFinished } from 'vitest'
import { WebSocket } from 'ws'
import { z } from 'zod'
import { encodeUpdate, replicaOf, waitUntil } from '../../packages/core/index.js'
import { decodeMessage, encodeMessage } from '../../packages/protocol/index.js'
import { localMemory } from '../support/local-memory.js'

export const schema = defineSchema({
  city: fact(z.string()),
  'pref.*': fact(z.string()),
  'free.*': fact(z.any()),
  todos: set(z.string()),
  steps: counter(),
})

export const HELLO = { protocol: 1, document: 'main' }

/** Our real client, in the space "u1". */
export async function device(url, options = {}) {
  const memory = await openMemory({ schema, space: 'u1', source: 'stated', url, onError() {}, ...options })
  onTestFinished(() => memory.close())
  return memory
}

/** An in-process peer of the space "u1", which closes with its server. */
export const peer = (server, options = {}) => server.open({ schema, space: 'u1', source: 'stated', ...options })

/** What the store holds now. */
export async function storedEntries(server, space = 'u1') {
  const memory = await peer(server, { space, actor: 'reader' })
  await memory.close()
  return Object.fromEntries(memory.entries())
}

/** A memory with no connection, whose updates a test sends by hand. */
export function author(actor, options = {}) {
  const memory = localMemory(schema, { actor, ...options })
  const { ledger, writer } = replicaOf(memory)
  let taken = new Map()
  return Object.assign(memory, {
    ledger,
    writer,
    /** Writes records that the public API never would. */
    forge: (...records) => ledger.add(writer.write(ledger, 1, records)).commits.at(-1),
    /** An update with all that it has gained since the last call. */
    take() {
      const update = encodeUpdate(ledger.since(taken))
      taken = ledger.vector()
      return update
    },
  })
}

/** The client's end of a connection, with no protocol of its own. `transmit` carries its bytes to the server. */
export function wireEnd(transmit) {
  const wakers = new Set()
  const wake = () => {
    for (const waker of [...wakers]) waker()
  }
  const subscribe = (waker) => {
    wakers.add(waker)
    return () => wakers.delete(waker)
  }
  let cursor = 0
  const end = {
    messages: [],
    closed: undefined,
    heard(bytes) {
      end.messages.push(decodeMessage(bytes))
      wake()
    },
    ended(code, reason) {
      end.closed ??= { code, reason }
      wake()
    },
    send: (message) => transmit(message instanceof Uint8Array ? message : encodeMessage(message)),
    /** The next message of this type, or else how the connection closed. */
    next(type) {
      const check = () => {
        const index = end.messages.findIndex((message, at) => at >= cursor && message.type === type)
        if (index < 0) return end.closed
        cursor = index + 1
        return end.messages[index]
      }
      return waitUntil(`a ${type}`, check, subscribe, { timeoutMs: 30_000 })
    },
    join(token) {
      end.send({ type: 'hello', hello: { ...HELLO, token } })
      end.send({ type: 'request', vector: new Map() })
      return end.next('reply')
    },
    upload(update) {
      end.send({ type: 'update', update })
      return end.next('ack')
    },
    ping() {
      end.send({ type: 'ping', id: 1 })
      return end.next('pong')
    },
    types: () => end.messages.map((message) => message.type),
    updates: () => end.messages.flatMap((message) => message.update ?? []),
  }
  return end
}

/** A bare WebSocket to a real server. */
export async function dial(url, { space = 'u1', protocols, ...options } = {}) {
  const ws = new WebSocket(`${url}/${encodeURIComponent(space)}`, protocols, options)
  const end = Object.assign(
    wireEnd((bytes) => ws.send(bytes)),
    { ws },
  )
  ws.on('message', end.heard)
  ws.on('close', (code, reason) => end.ended(code, String(reason)))
  ws.on('error', () => {})
  onTestFinished(() => ws.terminate())
  await once(ws, 'open')
  return end
}

export async function joined(url, token, options) {
  const end = await dial(url, options)
  await end.join(token)
  return end
}
