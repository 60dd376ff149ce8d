import { type Memory, replicaOf, type SyncPoint } from '../../core/index.js'
import { isBaselineDue } from '../admission/baselines.js'
import type { PeerOptions } from '../peer/open-peer.js'
import { openWithSchema } from '../peer/open-with-schema.js'
import type { Call } from './route.js'

/** It never writes, so its replica holds only what is on disk. */
const READER = 'factweave:http-reader'
/** It writes only vectors. */
const EMBEDDER = 'factweave:http-search'
/** The writer where auth is off. */
const ANONYMOUS = 'http'

/** A request has only the history that it fetches, unless it asks for all. */
type Opening = Pick<PeerOptions, 'history' | 'timeoutMs'>

/** Opening catches up with the store, and so with every node. */
async function lend<T>(
  { hub, space, signal }: Call,
  {
    ops,
    history = 'on-demand',
    ...options
  }: Opening & Pick<PeerOptions, 'actor' | 'grant'> & { ops?: ReadonlyMap<string, string> },
  work: (memory: Memory) => Promise<T>,
): Promise<T> {
  const memory = await openWithSchema(
    hub.schemaOf(space),
    (schema) => hub.open({ ...options, history, schema, space, signal, isRemote: true }),
    ops,
  )
  try {
    return await work(memory)
  } finally {
    // The caller has had its answer about the commit, and closing waits for those of other requests too.
    memory.close().catch(() => {})
  }
}

/** Whoever may open a space may read all of it, so all readers share one replica, and its search index. */
export function reading<T>(
  call: Call,
  options: Opening,
  work: (memory: Memory, point: SyncPoint) => Promise<T>,
): Promise<T> {
  return lend(call, { ...options, actor: READER }, async (memory) => {
    if (isBaselineDue(replicaOf(memory).ledger)) await call.hub.addBaselines(call.space)
    return work(memory, memory.status.covered as SyncPoint)
  })
}

/** A search by meaning stores the vectors that it makes, so it cannot use the readers' replica. */
export function searching<T>(call: Call, options: Opening, work: (memory: Memory) => Promise<T>): Promise<T> {
  return call.embed ? lend(call, { ...options, actor: EMBEDDER }, work) : reading(call, options, work)
}

/** Under the caller's grant, which the server checks at each commit. */
export function writing<T>(
  call: Call,
  options: { timeoutMs: number; ops?: ReadonlyMap<string, string> },
  work: (memory: Memory) => Promise<T>,
): Promise<T> {
  return lend(call, { ...options, grant: call.grant, actor: call.grant?.actor ?? ANONYMOUS }, work)
}
