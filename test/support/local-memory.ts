import { expect } from 'vitest'
import {
  createMemory,
  Emitter,
  fail,
  Ledger,
  type Memory,
  Replica,
  type Schema,
  Writer,
} from '../../packages/core/index.js'

/** A memory with no storage and no server. Errors that it reports are collected in `errors`. */
export function localMemory<S extends Schema>(schema: S, options = {}): Memory<S> & { errors: Error[] } {
  const { actor, session, random, ...rest } = options
  const errors = []
  const ledger = new Ledger((error) => errors.push(error))
  const statuses = new Emitter(ledger.report)
  const link = {
    status: { connection: 'local', unsaved: 0, unsent: 0 },
    onStatus: (listener) => statuses.subscribe(listener),
    saved: async () => fail('no_storage', 'No storage.'),
    synced: async () => fail('no_server', 'No server.'),
    sync: async () => fail('no_server', 'No server.'),
    async close() {
      link.status = { ...link.status, connection: 'closed' }
      statuses.emit(link.status)
    },
  }
  const writer = new Writer({ actor, session }, random)
  const replica = new Replica({ space: 'test', schema, source: 'stated', ledger, writer, link, ...rest })
  return Object.assign(createMemory<S>(replica), { errors })
}

/** Gives every memory all that the others have. */
export function exchange(...memories) {
  const all = memories.map((memory) => memory.changes())
  for (const memory of memories) for (const changes of all) memory.merge(changes)
}

/** Matches the error of a `toThrow` or `rejects.toThrow` by its code. */
export const withCode = (code, message = /./) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) })
