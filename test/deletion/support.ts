import { defineSchema, fact, openMemory } from 'factweave'
import { memoryStore, postgresStore, sqliteStore } from 'factweave/server'
import { afterAll, beforeAll, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { startPostgres } from '../support/postgres.js'
import { tempDir } from '../support/temp-dir.js'

/** Found in no file by chance. */
export const USER = 'zq7user'
export const SECRET = 'zq7-secret'
export const schema = defineSchema({ city: fact(z.string()), 'note.*': fact(z.string()) })

/** A device that closes with the test, and keeps what it is told. */
export async function device(options) {
  const errors = []
  const memory = await openMemory({ schema, space: USER, source: 'stated', onError: (e) => errors.push(e), ...options })
  onTestFinished(() => memory.close())
  return Object.assign(memory, { codes: () => errors.map(({ code }) => code) })
}

export async function post(url, route, { space = USER, token = undefined, body = { space }, headers = {} } = {}) {
  const response = await fetch(`${url.replace('ws', 'http')}/v1/spaces/${space}/${route}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }), ...headers },
    body: JSON.stringify(body),
  })
  return { status: response.status, body: await response.json() }
}

/** The server corrects a writer's clock by its own, so to age a record both must be set back. */
export async function earlier<T>(ms: number, work: () => Promise<T>): Promise<T> {
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - ms)
  return work().finally(() => clock.mockRestore())
}

/** Each kind makes an empty store, and gives a function that opens another handle on it, as another node would. */
export function storeKinds(postgresSettings: string[] = []) {
  let postgres
  beforeAll(async () => {
    postgres = await startPostgres(['fsync=off', ...postgresSettings])
  }, 60_000)
  afterAll(() => postgres?.stop())
  const closed = (store) => {
    onTestFinished(() => store.close())
    return store
  }
  return {
    postgres: () => postgres,
    kinds: {
      async memory() {
        const store = memoryStore()
        return () => closed(store.reopen())
      },
      async sqlite() {
        const file = `${tempDir()}/factweave.db`
        return () => closed(sqliteStore(file))
      },
      async postgres() {
        const url = await postgres.createDatabase()
        return () => closed(postgresStore(url, { pollMs: 100 }))
      },
    },
  }
}
