import { countBefore, getOrAdd, pushTo } from '../base/groups.js'
import type { StoredRecord } from '../format/record.js'
import type { Fields } from '../format/record-format.js'

export type Groups = Pick<
  ReadonlyMap<string, readonly StoredRecord[]>,
  'get' | 'has' | 'size' | 'keys' | 'values' | typeof Symbol.iterator
>
type Lists = Map<string, StoredRecord[]>

const newLists = (): Lists => new Map()

/** Claims by scope and key; other records by type and topic. */
export class RecordIndex {
  readonly scopes = new Map<string, Lists>()
  readonly windowed = new Map<string, Set<string>>()
  readonly types = new Map<string, Lists>()

  groups(kind: 'scopes' | 'types', name: string): Groups | undefined {
    return (kind === 'scopes' ? this.scopes : this.types).get(name)
  }

  scopeNames(): string[] {
    return [...this.scopes.keys()]
  }

  keysWithWindows(scope: string): Iterable<string> {
    return this.windowed.get(scope) ?? []
  }

  add(record: StoredRecord): void {
    const { fields } = record
    pushTo(this.groupsOf(fields), nameOf(fields), record)
    if (fields.t === 'claim' && record.hasWindow) {
      this.windowed.set(record.topic, (this.windowed.get(record.topic) ?? new Set<string>()).add(record.key))
    }
  }

  sweep(removed: ReadonlySet<StoredRecord>): void {
    this.rebuild(removed, (list) => list.filter((other) => !removed.has(other)))
  }

  /** For the records that were added last, out of their order of arrival. It sorts only the stretch that they fall in. */
  reorder(added: readonly StoredRecord[]): void {
    const fresh = new Set(added)
    const byArrival = (a: StoredRecord, b: StoredRecord) => a.arrival - b.arrival
    this.rebuild(added, (list) => {
      const end = countBefore(list, (record) => !fresh.has(record))
      const late = list.slice(end).sort(byArrival)
      const [from, to] = [late[0], late[late.length - 1]].map((edge) =>
        countBefore(list, (record) => !fresh.has(record) && byArrival(record, edge ?? record) < 0),
      )
      return list.slice(0, from).concat(list.slice(from, to).concat(late).sort(byArrival), list.slice(to, end))
    })
  }

  private rebuild(records: Iterable<StoredRecord>, make: (list: StoredRecord[]) => StoredRecord[]): void {
    const swept = new Set<StoredRecord[]>()
    for (const { fields } of records) {
      const groups = this.groupsOf(fields)
      const list = groups.get(nameOf(fields))
      if (!list || swept.has(list)) continue
      const left = make(list)
      swept.add(left)
      if (left.length) groups.set(nameOf(fields), left)
      else groups.delete(nameOf(fields))
    }
  }

  private groupsOf({ t: type, topic = '' }: Fields): Lists {
    return type === 'claim' ? getOrAdd(this.scopes, topic, newLists) : getOrAdd(this.types, type, newLists)
  }
}

export function nameOf(fields: Fields): string {
  return (fields.t === 'claim' ? fields.k : fields.topic) ?? ''
}
