// The page under test. Specs reach these as `app.*`, and the open memory as `memory`.
import { counter, defineSchema, fact, openMemory, set } from 'factweave'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import * as z from 'zod'

export { render } from 'factweave/prompt'

const schema = defineSchema({
  city: fact(z.string()),
  'note.*': fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
})

export async function open(options) {
  window.memory = await openMemory({ schema, space: 'u1', source: 'stated', storage: indexedDbStorage(), ...options })
}

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result)
    request.onerror = () => reject(request.error)
  })

/** Every row of the database, as text. */
export async function stored() {
  const database = await settled(indexedDB.open('factweave:u1'))
  const all = (store) => settled(database.transaction(store).objectStore(store).getAll())
  const [updates, notes] = await Promise.all([all('updates'), all('custom')])
  database.close()
  return [...updates.map((row) => new TextDecoder('latin1').decode(row)), ...notes]
}

export const deleteDatabase = () => settled(indexedDB.deleteDatabase('factweave:u1'))

/** How a promise ended: `ok`, or its error's code. */
export const outcome = (promise) => promise.then(() => 'ok').catch((error) => error.code)
