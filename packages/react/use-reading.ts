import { useMemo, useSyncExternalStore } from 'react'
import type { Unsubscribe } from '../core/index.js'

export interface Source<T> {
  read(): T
  subscribe(listener: () => void): Unsubscribe
  same(a: T, b: T): boolean
}

/** Keeps a reading's identity for as long as it is the same, and reads again only after a change. */
function storeOf<T>({ read, subscribe, same }: Source<T>) {
  let last: { value: T } | undefined
  let isWatched = false
  let isFresh = false
  return {
    get() {
      if (!last || !isFresh) {
        const value = read()
        if (!last || !same(last.value, value)) last = { value }
        isFresh = isWatched
      }
      return last.value
    },
    subscribe(listener: () => void) {
      const stop = subscribe(() => {
        isFresh = false
        listener()
      })
      isWatched = true
      return () => {
        isWatched = false
        isFresh = false
        stop()
      }
    },
  }
}

/** The source of a hook whose memory is not open yet. */
export const constant = <T>(value: T): Source<T> => ({ read: () => value, subscribe: () => () => {}, same: Object.is })

export function useReading<T>(create: () => Source<T>, dependencies: readonly unknown[]): T {
  const store = useMemo(() => storeOf(create()), dependencies)
  return useSyncExternalStore(store.subscribe, store.get, store.get)
}
