// The built package behind the same interface as the peers. Unlike them, it validates, and checksums what it loads.
import { z } from 'zod'
import { encodeUpdate, prunableClaims, replicaOf, seal, stagePrune, unseal } from '../../../dist/core/index.js'
import { defineSchema, fact, openMemory } from '../../../dist/index.node.js'

const schema = defineSchema({ 'fact.*': fact(z.string()) })

export async function open(...stored) {
  const unread = stored
  const handle = {
    read: async () => unread.splice(0).map(unseal),
    append: async () => {},
    compact: async (merge) => merge([]),
    note: async (_, change) => change(undefined),
    close: async () => {},
  }
  const storage = stored.length ? { open: () => handle } : undefined
  const memory = await openMemory({ schema, space: 'bench', actor: 'user-7f3a', session: 'session-91c2', storage })
  const replica = replicaOf(memory)
  return {
    write: (key, { value, source, confidence, saidAt }) => memory.set(key, value, { source, confidence, saidAt }),
    batch: (work) => work(),
    onBytes: (send) => replica.ledger.subscribe(({ commits }) => send(encodeUpdate(commits))),
    readAll: () => memory.entries(),
    prune: () => replica.commit((draft) => stagePrune(draft, prunableClaims(replica.pin(), Number.POSITIVE_INFINITY))),
    save: () => seal(replica.ledger.encodeAll()),
  }
}
