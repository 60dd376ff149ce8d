import { setTimeout as sleep } from 'node:timers/promises'
import { counter, defineSchema, erase, fact, set, text } from 'factweave'
import { openThread } from 'factweave/prompt'
import { z } from 'zod'
import { device as anyDevice, syncAll } from '../sync/devices.js'

export const schema = defineSchema({
  city: fact(z.string()),
  'pref.*': fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
  bio: text(),
})
export const device = (options) => anyDevice({ schema, ...options })
export const eraseAll = (memory) => erase(memory, { space: 'u1' }).receipt
export const said = (memory) => openThread(memory, 'chat').messages.map(({ content }) => content)
export const later = () => sleep(300)
export async function offline(options) {
  const memory = await device(options)
  await memory.sync()
  await memory.sync()
  memory.disconnect()
  return memory
}
export async function reconnect(...memories) {
  for (const memory of memories) memory.connect()
  await syncAll(...memories)
}
export const post = (url, route, body) =>
  fetch(`${url.replace('ws', 'http')}/v1/spaces/u1/${route}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  })
