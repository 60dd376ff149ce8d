import { bounded } from '../../agent/search/index.js'
import type { Memory, Schema, SyncPoint } from '../../core/index.js'
import type { Grant } from '../auth/grant.js'
import type { Hub } from '../hub.js'
import { NO_KEYS, withSchema } from './with-schema.js'

interface Caller {
  readonly space: string
  readonly grant: Grant | undefined
  readonly signal: AbortSignal
}

interface Reader {
  readonly handle: Promise<Memory>
  typed?: { declared: Schema | undefined; memory: Memory }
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
    const declared = this.hub.schemaOf(space)
    const reader = this.readerOf(space)
    reader.users++
    reader.cancelExpiry?.()
    try {
      const handle = await bounded('the space to load', () => reader.handle, { signal, timeoutMs })
      const point = await handle.sync({ signal, timeoutMs })
      if (!reader.typed || reader.typed.declared !== declared)
        reader.typed = { declared, memory: withSchema(handle, declared) }
      return await work(reader.typed.memory, point)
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
    const actor = grant?.actor ?? ANONYMOUS
    const handle = await this.hub.open({ schema: NO_KEYS, space, grant, actor, signal, timeoutMs })
    try {
      return await work(withSchema(handle, this.hub.schemaOf(space), ops))
    } finally {
      // The caller has had its answer about the commit, and closing waits for those of other requests too.
      handle.close().catch(() => {})
    }
  }

  private readerOf(space: string): Reader {
    const known = this.readers.get(space)
    if (known) return known
    const reader = { handle: this.hub.open({ schema: NO_KEYS, space, actor: READER }), users: 0 }
    reader.handle.catch(() => this.drop(space, reader))
    this.readers.set(space, reader)
    return reader
  }

  private drop(space: string, reader: Reader): void {
    if (this.readers.get(space) === reader) this.readers.delete(space)
    reader.handle.then((handle) => handle.close()).catch(() => {})
  }
}
