import {
  type Conflict,
  type EntryOf,
  type Json,
  type KeyOf,
  type Memory,
  type Schema,
  sameJson,
  type ValueOf,
} from '../core/index.js'
import { useReading } from './use-reading.js'

type Entry = readonly [key: string, value: Json]

/** The entries whose keys can match a prefix, or one of a list of keys. */
export type MatchingEntry<Each, Key extends string> = Each extends [infer Declared extends string, unknown]
  ? [Extract<Declared, Key> | Extract<Key, Declared>] extends [never]
    ? never
    : Each
  : never

const NONE: readonly never[] = Object.freeze([])

/** Keeps each item that is the same as before, and the list too if all are. */
const reuseItems =
  <T>(keyOf: (item: T) => string, same: (a: T, b: T) => boolean) =>
  (last: readonly T[], next: readonly T[]) => {
    const known = new Map(last.map((item) => [keyOf(item), item]))
    const items = next.map((item) => {
      const before = known.get(keyOf(item))
      return before && same(before, item) ? before : item
    })
    return items.length === last.length && items.every((item, index) => item === last[index]) ? last : items
  }

/** A claim never changes, save that it loses its quote when that message is erased. */
const rivalsOf = ({ claims }: Conflict) => claims.map(({ id, evidence }) => [id, evidence?.quote ?? null])

/** The value of one key. It is undefined until the memory is open. */
export function useFact<S extends Schema, K extends KeyOf<S>>(memory: Memory<S>, key: K): ValueOf<S, K>
export function useFact<S extends Schema, K extends KeyOf<S>>(
  memory: Memory<S> | undefined,
  key: K,
): ValueOf<S, K> | undefined
export function useFact(memory: Memory | undefined, key: string): unknown {
  return useReading<Json | undefined>(memory, key, undefined, () => ({
    matches: (changed) => changed === key,
    read: (view) => view.get(key),
    reuse: (last, next) => (sameJson(last, next) ? last : next),
  }))
}

/** `[key, value]` pairs, sorted by key: all of them, those under a prefix, or those of the keys listed. */
export function useFacts<S extends Schema>(memory: Memory<S> | undefined): readonly EntryOf<S>[]
export function useFacts<S extends Schema, Prefix extends string>(
  memory: Memory<S> | undefined,
  prefix: Prefix,
): readonly MatchingEntry<EntryOf<S>, `${Prefix}${string}`>[]
export function useFacts<S extends Schema, K extends KeyOf<S>>(
  memory: Memory<S> | undefined,
  keys: readonly K[],
): readonly MatchingEntry<EntryOf<S>, K>[]
export function useFacts(memory: Memory | undefined, which: string | readonly string[] = ''): readonly unknown[] {
  // A list written inline is a new array at each render, so it is compared by content.
  return useReading<readonly Entry[]>(memory, JSON.stringify(which), NONE, () => {
    const listed = typeof which === 'string' ? undefined : new Set(which)
    const matches = (key: string) => (listed ? listed.has(key) : key.startsWith(which as string))
    return {
      matches,
      read(view) {
        const keys = [...(listed ?? view.keys())].filter(matches).sort()
        return keys.flatMap((key): Entry[] => {
          const value = view.state(key)?.value
          return value === undefined ? [] : [[key, value]]
        })
      },
      reuse: reuseItems<Entry>(
        ([key]) => key,
        (a, b) => sameJson(a[1], b[1]),
      ),
    }
  })
}

/** The keys that wait for `memory.resolve`, each with its rival claims. */
export function useConflicts<S extends Schema>(memory: Memory<S> | undefined): readonly Conflict[] {
  return useReading<readonly Conflict[]>(memory, '', NONE, () => ({
    matches: (key) => !!memory?.schema.declarationOf(key)?.rule.conflict,
    read: (view) => view.conflicts(),
    reuse: reuseItems<Conflict>(
      ({ key }) => key,
      (a, b) => sameJson(rivalsOf(a), rivalsOf(b)),
    ),
  }))
}
