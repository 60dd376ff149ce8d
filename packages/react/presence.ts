import { useMemo, useSyncExternalStore } from 'react'
import type { input, output, ZodType } from 'zod'
import { type Presence, presence } from '../client/index.js'
import { type Json, replicaOf, type SyncLink } from '../core/index.js'

const NOBODY: readonly never[] = Object.freeze([])

/** The hook that last set each memory's state, and so may clear it. */
const setters = new WeakMap<SyncLink, object>()

/** It joins at the first subscription or `set`, and never in a render, which may be a server's or be thrown away. */
function storeOf(memory: { readonly space: string } | undefined, type: ZodType | undefined) {
  const link = memory && replicaOf(memory).link
  let joined: Presence<unknown> | undefined
  const join = () => {
    joined ??= memory && presence(memory, type)
    return joined
  }
  const store = {
    get: () => joined?.peers ?? NOBODY,
    set(state: unknown) {
      // An effect's clean-up may come after the memory has closed.
      if (!link || link.status.connection === 'closed') return
      join()?.set(state)
      setters.set(link, store)
    },
    subscribe(listener: () => void) {
      const stop = join()?.subscribe(listener)
      return () => {
        stop?.()
        if (link && setters.get(link) === store) store.set(undefined)
      }
    },
  }
  return store
}

/**
 * The other devices and agents that are here, and a way to set this one's state. Unmounting clears a state that this
 * component set. `type` is read once for each memory, so it may be written inline.
 */
export function usePresence<T extends ZodType = ZodType<Json, Json>>(
  memory: { readonly space: string } | undefined,
  type?: T,
): Pick<Presence<output<T>, input<T>>, 'peers' | 'set'>
export function usePresence(
  memory: { readonly space: string } | undefined,
  type?: ZodType,
): Pick<Presence<unknown>, 'peers' | 'set'> {
  const store = useMemo(() => storeOf(memory, type), [memory])
  const peers = useSyncExternalStore(store.subscribe, store.get, () => NOBODY)
  return useMemo(() => ({ peers, set: store.set }), [peers, store])
}
