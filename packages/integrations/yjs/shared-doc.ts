/** What `bindDoc` needs of a `Y.Doc`. It names no class, so that a doc from any copy of Yjs 13 fits. */
export interface SharedDoc {
  readonly gc: boolean
  readonly isDestroyed?: boolean
  getMap(name: string): unknown
  transact(change: () => void, origin: unknown): unknown
  on(event: 'destroy', listener: () => void): unknown
  off(event: 'destroy', listener: () => void): unknown
}

export interface MapEvent {
  /** A null key stands for content that was put in as if the map were an array or a text. */
  readonly keysChanged: ReadonlySet<string | null>
  /** The same, less the entries that came and went in one transaction, as those of a doc that loads may. */
  readonly keys: ReadonlyMap<string, unknown>
}

export type MapObserver = (event: MapEvent, transaction: { origin: unknown }) => void

/** What we use of a `Y.Map`. */
export interface SharedMap {
  has(key: string): boolean
  get(key: string): unknown
  keys(): Iterable<string>
  set(key: string, value: string): unknown
  delete(key: string): void
  observe(observer: MapObserver): void
  unobserve(observer: MapObserver): void
}
