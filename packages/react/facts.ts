import {
  type Conflict,
  type EntryOf,
  type Json,
  type KeyOf,
  type Memory,
  replicaOf,
  type Schema,
  sameJson,
  type ValueOf,
} from '../core/index.js'
import { constant, useReading } from './use-reading.js'
import { watchKeys } from './watch.js'

type Entry = readonly [key: string, value: Json]

/** The entries whose keys can match a prefix, or one of a list of keys. */
type Matching<Each, Key extends string> = Each extends [infer Declared extends string, unknown]
  ? [Extract<Declared, Key> | Extract<Key, Declared>] extends [never]
    ? never
    : Each
  : never

const NONE: readonly never[] = Object.freeze([])

const sameLists =
  <T>(same: (a: T, b: T) => boolean) =>
  (a: readonly T[], b: readonly T[]) =>
    a.length === b.length && a.every((item, index) => same(item, b[index] as T))

/** The value of one key. It is undefined until the memory is open. */
export function useFact<S extends Schema, K extends KeyOf<S>>(memory: Memory<S>, key: K): ValueOf<S, K>
export function useFact<S extends Schema, K extends KeyOf<S>>(
  memory: Memory<S> | undefined,
  key: K,
): ValueOf<S, K> | undefined
export function useFact(memory: Memory | undefined, key: string): unknown {
  return useReading<Json | undefined>(() => {
    if (!memory) return constant(undefined)
    return {
      read: () => replicaOf(memory).pin().get(key),
      subscribe: (listener) => watchKeys(memory, (changed) => changed === key, listener),
      same: sameJson,
    }
  }, [memory, key])
}

/** `[key, value]` pairs, sorted by key: all of them, those under a prefix, or those of the keys listed. */
export function useFacts<S extends Schema>(memory: Memory<S> | undefined): readonly EntryOf<S>[]
export function useFacts<S extends Schema, Prefix extends string>(
  memory: Memory<S> | undefined,
  prefix: Prefix,
): readonly Matching<EntryOf<S>, `${Prefix}${string}`>[]
export function useFacts<S extends Schema, K extends KeyOf<S>>(
  memory: Memory<S> | undefined,
  keys: readonly K[],
): readonly Matching<EntryOf<S>, K>[]
export function useFacts(memory: Memory | undefined, which: string | readonly string[] = ''): readonly unknown[] {
  return useReading<readonly Entry[]>(() => {
    if (!memory) return constant(NONE)
    const listed = typeof which === 'string' ? undefined : new Set(which)
    const matches = (key: string) => (listed ? listed.has(key) : key.startsWith(which as string))
    return {
      read() {
        const view = replicaOf(memory).pin()
        const keys = [...(listed ?? view.keys())].filter(matches).sort()
        return keys.flatMap((key): Entry[] => {
          const value = view.state(key)?.value
          return value === undefined ? [] : [[key, value]]
        })
      },
      subscribe: (listener) => watchKeys(memory, matches, listener),
      same: sameLists<Entry>((a, b) => a[0] === b[0] && sameJson(a[1], b[1])),
    }
    // A list written inline is a new array at each render, so it is compared by content.
  }, [memory, JSON.stringify(which)])
}

/** The keys that wait for `memory.resolve`, each with its rival claims. */
export function useConflicts<S extends Schema>(memory: Memory<S> | undefined): readonly Conflict[] {
  return useReading<readonly Conflict[]>(() => {
    if (!memory) return constant(NONE)
    const canConflict = (key: string) => !!memory.schema.declarationOf(key)?.rule.conflict
    const sameClaims = sameLists<{ id: string }>((a, b) => a.id === b.id)
    return {
      read: () => memory.conflicts(),
      subscribe: (listener) => watchKeys(memory, canConflict, listener),
      same: sameLists<Conflict>((a, b) => sameClaims(a.claims, b.claims)),
    }
  }, [memory])
}
