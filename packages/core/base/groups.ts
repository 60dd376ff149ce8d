/** Appends to the list under `name`, which it starts if there is none. */
export function pushTo<Name, Item>(groups: Map<Name, Item[]>, name: Name, item: Item): void {
  if (!groups.get(name)?.push(item)) groups.set(name, [item])
}
