import { asError, pushTo } from '../../core/index.js'
import { type Place, SqliteFile } from './sqlite-file.js'
import type { Revocation, SpaceLog } from './store.js'

/** After this many unreadable rows in a row, the table is taken to have ended. */
const MOST_MISSES = 50_000

/** Whether SQLite met a page that makes no sense. By the message, which outlasts the wrapping of an error. */
export const isDamagedFile = (error: unknown): boolean =>
  error instanceof Error && error.message.includes('disk image is malformed')

function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (isDamagedFile(error)) return undefined
    throw asError(error, 'storage_failed', 'SQLite failed')
  }
}

/** Reads what a damaged file still holds, row by row and as of one moment. It changes no row. */
export class SqliteSalvage {
  private readonly file: SqliteFile
  private readonly places = new Map<string, Place[]>()
  /** False where the index and the table are both damaged, so that any space may have had more entries. */
  private readonly knowsAll: boolean

  constructor(path: string) {
    this.file = new SqliteFile(path)
    const { file } = this
    file.begin(false)
    // Each lists every entry, so either can stand in for the other.
    const all = unlessDamaged(() => file.places('index')) ?? unlessDamaged(() => file.places('table'))
    this.knowsAll = !!all
    for (const place of all ?? this.reachablePlaces()) pushTo(this.places, place.space, place)
  }

  async spaces(): Promise<string[]> {
    return [...this.places.keys()]
  }

  /** A space's log, up to its first entry that cannot be read. */
  async read(space: string): Promise<Omit<SpaceLog, 'space'> & { isCutShort: boolean }> {
    const places = (this.places.get(space) ?? []).sort((a, b) => a.seq - b.seq)
    const first = places[0]?.seq ?? 1
    const updates: Uint8Array[] = []
    for (const { seq, row } of places) {
      const update = seq === first + updates.length && unlessDamaged(() => this.file.entryAt(row))
      if (!update) break
      updates.push(update)
    }
    return { seq: first + updates.length - 1, updates, isCutShort: !this.knowsAll || updates.length < places.length }
  }

  /** Undefined if they cannot be read. */
  async revocations(): Promise<readonly Revocation[] | undefined> {
    return unlessDamaged(() => this.file.revocations())
  }

  async close(): Promise<void> {
    this.file.rollback()
    this.file.close()
  }

  private *reachablePlaces(): Iterable<Place> {
    for (let row = 0, misses = 0; misses < MOST_MISSES; row++) {
      const found = unlessDamaged(() => this.file.placeFrom(row))
      if (!found) misses++
      else if (!found[0]) return
      else {
        yield found[0]
        row = found[0].row
        misses = 0
      }
    }
  }
}
