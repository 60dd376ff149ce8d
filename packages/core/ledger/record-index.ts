import { getOrAdd, pushTo } from '../base/groups.js'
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

  /** For records that were added out of their order of arrival. */
  reorder(added: readonly StoredRecord[]): void {
    this.rebuild(added, (list) => [...list].sort((a, b) => a.arrival - b.arrival))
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
