import {
  closeSync,
  copyFileSync,
  createReadStream,
  existsSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  writeSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { asError, decodeUpdate, endOfRun, pushTo, unseal } from '../../core/index.js'
import { connectTo, type Place, SqliteFile } from './sqlite-file.js'
import { MARK_PREFIX } from './sqlite-marks.js'
import type { Marks, Revocation, SpaceLog } from './store.js'

/** After this many unreadable rows in a row, the table is taken to have ended. */
const MOST_MISSES = 50_000

/** Whether SQLite met a page that makes no sense. By the message, which outlasts the wrapping of an error. */
export const isDamagedFile = (error: unknown): boolean =>
  error instanceof Error && /disk image is malformed|malformed database schema/.test(error.message)

function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (isDamagedFile(error)) return undefined
    throw asError(error, 'storage_failed', 'SQLite failed')
  }
}

/** From SQLite's file format: the first page holds this much of a header, and then the root of the list of tables. */
const HEADER_BYTES = 100

const COPY = 'copy.db'

async function holdsText(path: string, text: string): Promise<boolean> {
  let recent = ''
  for await (const chunk of createReadStream(path, 'latin1')) {
    recent = recent.slice(-text.length) + chunk
    if (recent.includes(text)) return true
  }
  return false
}

/** The list of tables spans pages. Where one is damaged, a copy of the file takes a new file's, which leads to the log. */
function copyWithNewSchema(path: string, folder: string, isVacuumed: boolean): SqliteFile {
  const [copy, fresh] = [join(folder, COPY), join(folder, 'new.db')]
  for (const suffix of ['', '-wal']) if (existsSync(path + suffix)) copyFileSync(path + suffix, copy + suffix)
  const db = connectTo(copy)
  try {
    db.exec('PRAGMA writable_schema = ON; PRAGMA wal_checkpoint(TRUNCATE)')
  } finally {
    db.close()
  }
  new SqliteFile(fresh).close()
  if (isVacuumed) {
    const template = connectTo(fresh)
    template.exec('VACUUM')
    template.close()
  }
  const page = readFileSync(fresh)
  const descriptor = openSync(copy, 'r+')
  try {
    writeSync(descriptor, page, HEADER_BYTES, page.readUInt16BE(16) - HEADER_BYTES, HEADER_BYTES)
  } finally {
    closeSync(descriptor)
  }
  return new SqliteFile(copy)
}

/** Whether each writer in the entry goes on from the clock that it had reached. It moves the clocks on. */
function followsOn(entry: Uint8Array, clocks: Map<number, number>): boolean {
  try {
    return decodeUpdate(unseal(entry)).every((run) => {
      const clock = clocks.get(run.writer) ?? 0
      clocks.set(run.writer, Math.max(clock, endOfRun(run)))
      return run.clock <= clock
    })
  } catch {
    return false
  }
}

/** Reads what a damaged file still holds, row by row and as of one moment. It changes no row. */
export class SqliteSalvage {
  private readonly file: SqliteFile
  private readonly places = new Map<string, Place[]>()
  /** False where the index and the table are both damaged, so that any space may have had more entries. */
  private readonly knowsAll: boolean
  private folder: string | undefined
  private hasIndex = true

  constructor(path: string) {
    this.file = unlessDamaged(() => new SqliteFile(path)) ?? this.openCopy(path)
    const { file } = this
    file.begin(false)
    // Each lists every entry, so either can stand in for the other.
    const all =
      (this.hasIndex ? unlessDamaged(() => file.places('index')) : undefined) ??
      unlessDamaged(() => file.places('table'))
    this.knowsAll = !!all
    for (const place of all ?? this.reachablePlaces()) pushTo(this.places, place.space, place)
  }

  async spaces(): Promise<string[]> {
    return [...this.places.keys()]
  }

  /** A space's log, up to its first entry that cannot be read. */
  async read(space: string): Promise<Omit<SpaceLog, 'space'> & { isCutShort: boolean }> {
    const places = (this.places.get(space) ?? []).sort((a, b) => a.seq - b.seq)
    const updates: Uint8Array[] = []
    const clocks = new Map<number, number>()
    let last = (places[0]?.seq ?? 1) - 1
    for (const { seq, row } of places) {
      const update = unlessDamaged(() => this.file.entryAt(row))
      // Numbers are skipped where entries were joined, but also where rows are lost.
      if (!update || !(this.knowsAll || followsOn(update, clocks) || seq === last + 1)) break
      updates.push(update)
      last = seq
    }
    return { seq: last, updates, isCutShort: !this.knowsAll || updates.length < places.length }
  }

  /** Undefined if they cannot be read. */
  async revocations(): Promise<readonly Revocation[] | undefined> {
    return unlessDamaged(() => this.file.revocations())
  }

  /** Undefined if they cannot be read. A new list of tables does not lead to them. */
  async marks(): Promise<Marks | undefined> {
    const { marks } = this.file
    const hadAny = this.folder ? await holdsText(join(this.folder, COPY), MARK_PREFIX) : marks.hasAny
    if (hadAny && this.folder) return undefined
    return unlessDamaged(() => marks.list()) ?? (hadAny ? undefined : { salts: [], marks: [] })
  }

  async close(): Promise<void> {
    this.file.rollback()
    this.file.close()
    this.removeCopy()
  }

  private openCopy(path: string): SqliteFile {
    this.folder = mkdtempSync(join(tmpdir(), 'factweave-salvage-'))
    try {
      const file = copyWithNewSchema(path, this.folder, false)
      // A VACUUM, which follows each deletion, puts the revocations where the index was, and the index anywhere.
      const sql = 'SELECT typeof(seq) FROM log INDEXED BY log_order ORDER BY space, seq LIMIT 1'
      this.hasIndex = unlessDamaged(() => file.rows<[string]>(sql)[0]?.[0] === 'integer') ?? true
      if (this.hasIndex) return file
      file.close()
      this.removeCopy()
      this.folder = mkdtempSync(join(tmpdir(), 'factweave-salvage-'))
      return copyWithNewSchema(path, this.folder, true)
    } catch (error) {
      this.removeCopy()
      throw asError(error, 'storage_failed', `SQLite failed on a copy of ${path}`)
    }
  }

  private removeCopy(): void {
    if (this.folder) rmSync(this.folder, { recursive: true, force: true })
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
