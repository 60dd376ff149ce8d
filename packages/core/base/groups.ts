/** Appends to the list under `name`, which it starts if there is none. */
export function pushTo<Name, Item>(groups: Map<Name, Item[]>, name: Name, item: Item): void {
  if (!groups.get(name)?.push(item)) groups.set(name, [item])
}

/** The value under `key` in a Map or a WeakMap, which it makes and stores if there is none. */
export function getOrAdd<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: NoInfer<Key>,
  make: () => NoInfer<Value>,
): Value {
  let value = map.get(key)
  if (value === undefined) {
    value = make()
    map.set(key, value)
  }
  return value
}

/** Calls `make` once for each object, and keeps the result for as long as that object lives. */
export function memoize<Key extends object, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const made = new WeakMap<Key, Value>()
  return (key) => {
    if (!made.has(key)) made.set(key, make(key))
    return made.get(key) as Value
  }
}

/** How many items of a sorted list come before a place: the index of the first for which `isBefore` is false. */
export function countBefore<Item>(sorted: readonly Item[], isBefore: (item: Item) => boolean): number {
  let low = 0
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1
    if (isBefore(sorted[middle] as Item)) low = middle + 1
    else high = middle
  }
  return low
}
