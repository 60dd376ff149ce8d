import { bounded } from '../../agent/search/index.js'
import type { Memory, Schema, SyncPoint } from '../../core/index.js'
import type { Grant } from '../auth/grant.js'
import type { Hub } from '../hub.js'
import { openWithSchema } from './open-with-schema.js'

interface Caller {
  readonly space: string
  readonly grant: Grant | undefined
  readonly signal: AbortSignal
}

interface Reader {
  readonly memory: Promise<Memory>
  readonly declared: Schema | undefined
  users: number
  cancelExpiry?: () => void
}

/** It never writes, so its replica holds only what is on disk. */
const READER = 'factweave:http-reader'
/** The writer where auth is off. */
const ANONYMOUS = 'http'

/** Lends requests a memory that has caught up with the store, and so with every node. */
export class Spaces {
  private readonly hub: Hub
  /** Whoever may open a space may read all of it, so requests share one reader, and its search index. */
  private readonly readers = new Map<string, Reader>()

  constructor(hub: Hub) {
    this.hub = hub
  }

  async read<T>(
    { space, signal }: Caller,
    timeoutMs: number,
    work: (memory: Memory, point: SyncPoint) => Promise<T>,
  ): Promise<T> {
    const reader = this.readerOf(space)
    reader.users++
    reader.cancelExpiry?.()
    try {
      const memory = await bounded('the space to load', () => reader.memory, { signal, timeoutMs })
      return await work(memory, await memory.sync({ signal, timeoutMs }))
    } finally {
      if (--reader.users === 0)
        reader.cancelExpiry = this.hub.clock.after(this.hub.limits.idleMs, () => this.drop(space, reader))
    }
  }

  /** Under the caller's grant, which the server checks at each commit. */
  async write<T>(
    { space, grant, signal }: Caller,
    { timeoutMs, ops }: { timeoutMs: number; ops?: ReadonlyMap<string, string> },
    work: (memory: Memory) => Promise<T>,
  ): Promise<T> {
    const { hub } = this
    const options = { space, grant, actor: grant?.actor ?? ANONYMOUS, signal, timeoutMs }
    const memory = await openWithSchema(hub.schemaOf(space), (schema) => hub.open({ ...options, schema }), ops)
    try {
      return await work(memory)
    } finally {
      // The caller has had its answer about the commit, and closing waits for those of other requests too.
      memory.close().catch(() => {})
    }
  }

  /** A reader whose schema the app has since replaced is left to expire. */
  private readerOf(space: string): Reader {
    const declared = this.hub.schemaOf(space)
    const known = this.readers.get(space)
    if (known && known.declared === declared) return known
    const memory = openWithSchema(declared, (schema) => this.hub.open({ schema, space, actor: READER }))
    const reader = { memory, declared, users: 0 }
    memory.catch(() => this.drop(space, reader))
    this.readers.set(space, reader)
    return reader
  }

  private drop(space: string, reader: Reader): void {
    if (this.readers.get(space) === reader) this.readers.delete(space)
    reader.memory.then((memory) => memory.close()).catch(() => {})
  }
}
