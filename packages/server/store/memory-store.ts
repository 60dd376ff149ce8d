import { fail, type Random, randomText } from '../../core/index.js'
import { logIndex } from '../indexing/log-index.js'
import { MemoryServices } from './memory-services.js'
import { MemorySpace } from './memory-tables.js'
import type { Hint, Log, Revocation, Store } from './store.js'
import { withIndex } from './store-index.js'

export interface MemoryStore extends Store {
  /** Another handle on the same data, as a second process, or this one after a restart, would have. */
  reopen(): MemoryStore
}

/** Keeps everything in this process, for tests. It uses no timer. */
export function memoryStore({ random, now = Date.now }: { random?: Random; now?: () => number } = {}): MemoryStore {
  let era: Pick<Log, 'epoch' | 'restoredAt'> = { epoch: randomText(random), restoredAt: undefined }
  let logs = new Map<string, MemorySpace>()
  const revocations = new Map<string, Revocation>()
  const watchers = new Map<(hint: Hint) => void, Store>()
  const hearers = new Map<(message: string) => void, Store>()
  const services = new MemoryServices(async () => [...logs.keys()])

  const read = (space: string, afterSeq: number): Log => {
    const held = logs.get(space)
    return { ...era, seq: held?.seq ?? 0, updates: held?.updatesAfter(afterSeq) ?? [] }
  }

  /** Calls take turns, as a transaction of the index spans many ticks. */
  let last: Promise<unknown> = Promise.resolve()

  const reopen = (): MemoryStore => {
    let isOpen = true
    const use = async <T>(work: () => T | Promise<T>): Promise<T> => {
      if (!isOpen) fail('closed', 'The store is closed.')
      const result = last.then(work)
      last = result.catch(() => {})
      return result
    }
    const tell = (hint: Hint) => {
      if (hint.type !== 'revocations')
        for (const space of 'space' in hint ? [hint.space] : logs.keys()) services.changed(space)
      for (const [listener, owner] of watchers) if (owner !== store) queueMicrotask(() => listener(hint))
    }
    const store: MemoryStore = {
      reopen,
      read: (space, afterSeq) => use(() => read(space, afterSeq)),
      write: (space, afterSeq, decide) =>
        use(() => {
          const log = read(space, afterSeq)
          const entry = decide(log)
          if (!entry) return
          const kept = entry.compacts ? undefined : logs.get(space)
          logs.set(space, (kept ?? new MemorySpace()).append(log.seq + 1, [entry.update]))
          tell({ type: 'space', space, seq: log.seq + 1 })
        }),
      watch(listener) {
        watchers.set(listener, store)
        return () => void watchers.delete(listener)
      },
      channel: {
        send(message) {
          for (const [listener, owner] of hearers)
            if (isOpen && owner !== store) queueMicrotask(() => listener(message))
        },
        listen(listener) {
          hearers.set(listener, store)
          return () => void hearers.delete(listener)
        },
      },
      spaces: () => use(() => [...logs.keys()]),
      async restore(spaces) {
        const restored = new Map<string, MemorySpace>()
        for await (const { space, seq, updates } of spaces)
          if (updates.length) restored.set(space, new MemorySpace().append(seq, updates))
        await use(() => {
          logs = restored
          era = { epoch: randomText(random), restoredAt: now() }
          tell({ type: 'anything' })
        })
      },
      revoke: (revocation) =>
        use(() => {
          const { tokenId, actor, space, at } = revocation
          revocations.set(JSON.stringify([tokenId, actor, space, at]), revocation)
          tell({ type: 'revocations' })
        }),
      revocations: () => use(() => [...revocations.values()]),
      async close() {
        isOpen = false
        for (const [listener, owner] of watchers) if (owner === store) watchers.delete(listener)
        for (const [listener, owner] of hearers) if (owner === store) hearers.delete(listener)
        await last
      },
    }
    const index = logIndex(
      (space, _writes, prepare, finish) =>
        use(async () => {
          const held = logs.get(space) ?? new MemorySpace()
          const { seq } = held
          const result = await finish(await prepare(held.tables(space, era)))
          if (held.seq > seq) {
            logs.set(space, held)
            tell({ type: 'space', space, seq: held.seq })
          }
          return result
        }),
      services,
    )
    return withIndex(store, index)
  }
  return reopen()
}
