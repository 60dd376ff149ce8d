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

/**
 * Each item once, in the order given, except that it follows all that it `needs`. A ring is cut where it was entered.
 * It does not recurse, as a chain can be as long as a history.
 */
export function neededFirst<Item>(items: Iterable<Item>, needs: (item: Item) => Iterable<Item>): Item[] {
  const met = new Set<Item>()
  const ordered: Item[] = []
  const path: { item?: Item; rest: Iterator<Item> }[] = [{ rest: items[Symbol.iterator]() }]
  for (let step = path[0]; step; step = path[path.length - 1]) {
    const { done, value: item } = step.rest.next()
    if (done) {
      path.pop()
      if (path.length) ordered.push(step.item as Item)
    } else if (!met.has(item)) {
      met.add(item)
      path.push({ item, rest: needs(item)[Symbol.iterator]() })
    }
  }
  return ordered
}
