import { fail, randomText } from '../../core/index.js'
import { logIndex } from '../indexing/log-index.js'
import {
  deletedError,
  deletionHint,
  isDeleted,
  isLater,
  markForDeleting,
  markForReopening,
  markForRevoking,
  mayRestore,
  newSalt,
  standingOf,
  withDeletions,
} from './marks.js'
import { MemoryServices } from './memory-services.js'
import { MemorySpace } from './memory-tables.js'
import type { Deletions, Hint, Log, Mark, Revocation, SpaceLog, Store } from './store.js'
import { withIndex } from './store-index.js'

export interface MemoryStore extends Store {
  /** Another handle on the same data, as a second process, or this one after a restart, would have. */
  reopen(): MemoryStore
}

/** Keeps everything in this process, for tests. It uses no timer. */
export function memoryStore({
  random,
  now = Date.now,
}: {
  random?: () => number
  now?: () => number
} = {}): MemoryStore {
  let era: Pick<Log, 'epoch' | 'restoredAt'> = { epoch: randomText(random), restoredAt: undefined }
  let logs = new Map<string, MemorySpace>()
  const revocations = new Map<string, Revocation>()
  const watchers = new Map<(hint: Hint) => void, Store>()
  const hearers = new Map<(message: string) => void, Store>()
  const services = new MemoryServices(async () => [...logs.keys()])

  const salts = [newSalt()]
  const marks = new Map<string, Mark>()
  const standing = (space: string) => standingOf(space, salts, (hash) => marks.get(hash))
  const lifeOf = (space: string) => (marks.size && standing(space).life) || undefined
  const keep = (mark: Mark) => isLater(mark, marks.get(mark.hash)) && marks.set(mark.hash, mark)

  const read = (space: string, afterSeq: number): Log => {
    const held = logs.get(space)
    return { ...era, life: lifeOf(space), seq: held?.seq ?? 0, updates: held?.updatesAfter(afterSeq) ?? [] }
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
      if (hint.type === 'space' && hint.seq < 0) services.forget(hint.space)
      else if (hint.type !== 'revocations')
        for (const space of 'space' in hint ? [hint.space] : logs.keys()) services.changed(space)
      for (const [listener, owner] of watchers) if (owner !== store) queueMicrotask(() => listener(hint))
    }
    const store: MemoryStore = {
      reopen,
      read: (space, afterSeq) => use(() => read(space, afterSeq)),
      write: (space, afterSeq, decide) =>
        use(() => {
          const log = read(space, afterSeq)
          if (isDeleted(log.life)) throw deletedError()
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
        const restored: SpaceLog[] = []
        for await (const log of spaces) if (log.updates.length) restored.push(log)
        await use(() => {
          const kept = restored.filter((log) => mayRestore(log, lifeOf(log.space) ?? 0))
          logs = new Map(kept.map(({ space, seq, updates }) => [space, new MemorySpace().append(seq, updates)]))
          era = { epoch: randomText(random), restoredAt: now() }
          tell({ type: 'anything' })
        })
      },
      revoke: (revocation) =>
        use(() => {
          const { tokenId, actor, space, at } = revocation
          const mark = space === undefined ? undefined : markForRevoking(space, standing(space), at)
          if (mark) keep(mark)
          else revocations.set(JSON.stringify([tokenId, actor, space, at]), revocation)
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
          const result = await finish(await prepare(held.tables(space, { ...era, life: lifeOf(space) })))
          if (held.seq > seq) {
            logs.set(space, held)
            tell({ type: 'space', space, seq: held.seq })
          }
          return result
        }),
      services,
    )
    const deletions: Deletions = {
      find: (space) => use(() => standing(space)),
      delete: (space, at, marked) =>
        use(() => {
          keep(markForDeleting(space, standing(space), at))
          logs.delete(space)
          for (const [key, revocation] of revocations) if (revocation.space === space) revocations.delete(key)
          tell(deletionHint(space))
        }).then(marked),
      reopen: (space) =>
        use(() => {
          const mark = markForReopening(space, standing(space))
          return !!mark && !!keep(mark)
        }),
      list: () => use(() => ({ salts: [...salts], marks: [...marks.values()] })),
      add: (added) =>
        use(() => {
          for (const salt of added.salts) if (!salts.includes(salt)) salts.push(salt)
          for (const mark of added.marks) keep(mark)
        }),
    }
    return withDeletions(withIndex(store, index), deletions)
  }
  return reopen()
}
