import { fail, type Random, randomText } from '../../core/index.js'
import type { Hint, Log, Revocation, SpaceLog, Store } from './store.js'
import { withIndex } from './store-index.js'
import { wholeIndex } from './whole-index.js'

export interface MemoryStore extends Store {
  /** Another handle on the same data, as a second process, or this one after a restart, would have. */
  reopen(): MemoryStore
}

/** Keeps everything in this process, for tests. It uses no timer. */
export function memoryStore({ random, now = Date.now }: { random?: Random; now?: () => number } = {}): MemoryStore {
  let era: Pick<Log, 'epoch' | 'restoredAt'> = { epoch: randomText(random), restoredAt: undefined }
  let logs = new Map<string, SpaceLog>()
  const revocations = new Map<string, Revocation>()
  const watchers = new Map<(hint: Hint) => void, Store>()
  const hearers = new Map<(message: string) => void, Store>()

  const read = (space: string, afterSeq: number): Log => {
    const { seq, updates } = logs.get(space) ?? { seq: 0, updates: [] }
    return { ...era, seq, updates: seq > afterSeq ? updates.slice(afterSeq - seq) : [] }
  }

  let last: Promise<unknown> = Promise.resolve()

  const reopen = (): MemoryStore => {
    let isOpen = true
    const use = async <T>(work: () => T) => (isOpen ? work() : fail('closed', 'The store is closed.'))
    const tell = (hint: Hint) => {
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
          const kept = entry.compacts ? [] : (logs.get(space)?.updates ?? [])
          logs.set(space, { space, seq: log.seq + 1, updates: [...kept, entry.update] })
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
        const restored = new Map<string, SpaceLog>()
        for await (const log of spaces) restored.set(log.space, log)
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
      },
    }
    const index = wholeIndex({
      read: (space) => read(space, 0),
      replace(log) {
        logs.set(log.space, log)
        tell({ type: 'space', space: log.space, seq: log.seq })
      },
      inTurn(work) {
        const result = last.then(() => use(() => {})).then(work)
        last = result.catch(() => {})
        return result
      },
    })
    return withIndex(store, index)
  }
  return reopen()
}
