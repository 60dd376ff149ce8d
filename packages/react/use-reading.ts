import { useMemo, useSyncExternalStore } from 'react'
import { type Pin, replicaOf } from '../core/index.js'
import { stampOf, watchKeys } from './watch.js'

export interface Source<T> {
  /** The keys that the reading depends on. */
  matches(key: string): boolean
  read(view: Pin): T
  /** The next reading, or as much of the last as is the same. React compares by identity. */
  reuse(last: T, next: T): T
}

/** It asks the replica whether to read again, as a render can come before the listener or the timer has been called. */
function storeOf<T>(memory: { readonly space: string }, { matches, read, reuse }: Source<T>) {
  const replica = replicaOf(memory)
  let last: { stamp: string; value: T } | undefined
  return {
    get() {
      const stamp = stampOf(replica, matches)
      if (last?.stamp !== stamp) {
        const next = read(replica.pin())
        last = { stamp, value: last ? reuse(last.value, next) : next }
      }
      return last.value
    },
    subscribe: (listener: () => void) => watchKeys(memory, matches, listener),
  }
}

/** Gives `unopened` until there is a memory. The source is made again only when the memory or `argument` changes. */
export function useReading<T>(
  memory: { readonly space: string } | undefined,
  argument: string,
  unopened: T,
  create: () => Source<T>,
): T {
  const store = useMemo(
    () => (memory ? storeOf(memory, create()) : { get: () => unopened, subscribe: () => () => {} }),
    [memory, argument],
  )
  return useSyncExternalStore(store.subscribe, store.get, store.get)
}
