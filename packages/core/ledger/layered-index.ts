import { getOrAdd } from '../base/groups.js'
import type { StoredRecord } from '../format/record.js'
import { type Groups, nameOf, RecordIndex } from './record-index.js'

type List = readonly StoredRecord[]
type IsCovered = (record: StoredRecord) => boolean

/** One list of the base and one of the overlay, as far as they have been read. */
class Merged {
  readonly list: StoredRecord[] = []
  shared: List | undefined
  sharedCount = 0
  ownCount = 0
}

/** The lists of one scope or type. One that the overlay has not touched is the base's own. */
class LayeredGroups implements Groups {
  /** Null until the list is next read. */
  readonly touched = new Map<string, Merged | null>()
  private readonly shared: () => Groups | undefined
  private readonly own: () => Groups | undefined
  private readonly isCovered: IsCovered

  constructor(shared: LayeredGroups['shared'], own: LayeredGroups['own'], isCovered: IsCovered) {
    this.shared = shared
    this.own = own
    this.isCovered = isCovered
  }

  get(name: string): List | undefined {
    const shared = this.shared()?.get(name)
    if (!this.touched.has(name)) return shared
    const own = this.own()?.get(name) ?? []
    const merged = this.touched.get(name) ?? new Merged()
    const { list } = merged
    this.touched.set(name, merged)
    const takeOwn = (before: number) => {
      for (let next = own[merged.ownCount]; next && next.arrival < before; next = own[++merged.ownCount])
        list.push(next)
    }
    merged.shared = shared
    while (shared && merged.sharedCount < shared.length) {
      const record = shared[merged.sharedCount++] as StoredRecord
      if (this.isCovered(record)) continue
      takeOwn(record.arrival)
      list.push(record)
    }
    takeOwn(Number.POSITIVE_INFINITY)
    return list.length ? list : undefined
  }

  /** Forgets what it made of lists that the base has replaced. */
  refresh(): void {
    const groups = this.shared()
    for (const [name, merged] of this.touched)
      if (merged && merged.shared !== groups?.get(name)) this.touched.set(name, null)
  }

  get size(): number {
    return this.whole().size
  }

  has(name: string): boolean {
    return !!this.get(name)
  }

  keys() {
    return this.whole().keys()
  }

  values() {
    return this.whole().values()
  }

  [Symbol.iterator]() {
    return this.whole().entries()
  }

  private whole(): Map<string, List> {
    const whole = new Map(this.shared())
    for (const name of this.touched.keys()) {
      const list = this.get(name)
      if (list) whole.set(name, list)
      else whole.delete(name)
    }
    return whole
  }
}

/** Indexes an overlay's own records, and reads them together with those of its base that it does not cover. */
export class LayeredIndex extends RecordIndex {
  private readonly base: RecordIndex
  private readonly isCovered: IsCovered
  private readonly layers = { scopes: new Map<string, LayeredGroups>(), types: new Map<string, LayeredGroups>() }

  constructor(base: RecordIndex, isCovered: IsCovered) {
    super()
    this.base = base
    this.isCovered = isCovered
  }

  override groups(kind: 'scopes' | 'types', name: string): Groups | undefined {
    return this.layers[kind].get(name) ?? this.base.groups(kind, name)
  }

  override scopeNames(): string[] {
    return [...new Set([...this.base.scopeNames(), ...super.scopeNames()])]
  }

  override keysWithWindows(scope: string): Iterable<string> {
    const [shared, own] = [this.base.keysWithWindows(scope), this.windowed.get(scope)]
    return own ? new Set([...shared, ...own]) : shared
  }

  override add(record: StoredRecord): void {
    super.add(record)
    const { touched } = this.layerOf(record)
    if (!touched.has(nameOf(record.fields))) touched.set(nameOf(record.fields), null)
  }

  override sweep(removed: ReadonlySet<StoredRecord>): void {
    super.sweep(removed)
    this.forget(removed)
  }

  override reorder(added: List): void {
    super.reorder(added)
    this.forget(added)
  }

  /** Call it whenever the base is revised. */
  refresh(): void {
    for (const layers of Object.values(this.layers)) for (const layer of layers.values()) layer.refresh()
  }

  private forget(records: Iterable<StoredRecord>): void {
    for (const record of records) this.layerOf(record).touched.set(nameOf(record.fields), null)
  }

  private layerOf({ type, topic }: StoredRecord): LayeredGroups {
    const [kind, name] = type === 'claim' ? (['scopes', topic] as const) : (['types', type] as const)
    const make = () =>
      new LayeredGroups(
        () => this.base.groups(kind, name),
        () => this[kind].get(name),
        this.isCovered,
      )
    return getOrAdd(this.layers[kind], name, make)
  }
}
