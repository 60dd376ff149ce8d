import { defineSchema, set } from 'factweave'
import { pack } from 'factweave/agent'
import { openThread, textOf } from 'factweave/prompt'
import type { Server } from 'factweave/server'
import { z } from 'zod'
import { type Companion, schema, THREAD } from '../shared/schema.js'

const HUNCHES: [RegExp, 'diet' | 'city', (found: string) => string][] = [
  [/\b(steakhouse|barbecue|burger)/i, 'diet', () => 'eats meat'],
  [/\b(tofu|tempeh)\b/i, 'diet', () => 'vegan'],
  [/\b(?:[Ww]eather|[Tt]raffic) (?:like )?in (\p{Lu}\p{L}{1,40})/u, 'city', (city) => city],
]

/** The agent's own notes, which no prompt shows. Without them a restart would guess an erased fact again. */
const progress = defineSchema({ read: set(z.string()) })

const openAgent = (server: Server, space: string) =>
  server.open({ schema, space, actor: 'agent', session: 'server', source: 'inferred' })

/** Reads along in the chat, and writes down what it guesses. Returns what stops it. */
function readAlong(memory: Companion): () => void {
  const chat = openThread(memory, THREAD)
  const notes = openThread(memory, 'agent', { schema: progress }).facts
  const read = () => {
    for (const message of chat.messages) {
      if (message.role !== 'user') continue
      const { id, saidAt } = message
      const quote = textOf(message)
      const guesses = HUNCHES.flatMap(([pattern, key, guess]) => {
        const found = pattern.exec(quote)?.[1]
        return found ? { key, value: guess(found) } : []
      })
      if (!guesses.length || notes.get('read').includes(id)) continue
      const options = { saidAt, confidence: 0.6, evidence: { messages: [id], quote }, idempotencyKey: id }
      for (const { key, value } of guesses) memory.set(key, value, options)
      notes.add('read', id)
    }
  }
  read()
  return chat.subscribe(read)
}

/** The third peer. It joins a space for as long as a device is connected to it. */
export function createReader(server: Server) {
  const spaces = new Map<string, { devices: number; joined: Promise<(() => Promise<void>) | undefined> }>()
  const join = async (space: string) => {
    const memory = await openAgent(server, space)
    const stop = readAlong(memory)
    return () => {
      stop()
      return memory.close()
    }
  }
  const report = (error: Error) => void console.error(`The agent failed: ${error.message}`)

  return {
    /** Returns what to call when that device has gone. */
    attend(space: string): () => void {
      const entry = spaces.get(space) ?? { devices: 0, joined: join(space).catch(report) }
      spaces.set(space, entry)
      entry.devices++
      return () => {
        if (--entry.devices) return
        spaces.delete(space)
        entry.joined.then((leave) => leave?.()).catch(report)
      }
    },
  }
}

/** Plans the weekend from what the server holds, and with a handoff, from what the device has not sent yet too. */
export async function planWeekend(server: Server, space: string, handoff: string | undefined) {
  const handed = handoff === undefined ? undefined : await server.admit({ space, handoff })
  const memory = await openAgent(server, space)
  try {
    const { version } = await pack(memory, { after: handed?.after ?? [] })
    const city = (await memory.at(version)).get('city')
    const plan = city ? `A walk around ${city}` : 'A quiet day at home'
    await memory.set('plan', plan, { basedOn: version }).synced()
    return { city, plan }
  } finally {
    await memory.close()
  }
}
