import { setImmediate } from 'node:timers/promises'
import {
  type Applied,
  type Commit,
  countBefore,
  decodeUpdate,
  elisionsIn,
  encodeDated,
  groupCommits,
  Ledger,
  mayElide,
  parseRuns,
  type Range,
  type StoredRecord,
  unseal,
  withElisions,
} from '../../core/index.js'

/** Measured on V8: a record is held as text and parsed, with its place in the Y.Doc and the indexes. */
const BYTES_PER_CHARACTER = 2
const BYTES_PER_RECORD = 800

/** A core is taken in by so many bytes, and then commits, with a turn for other work between. */
const SLICE_BYTES = 64 * 1024
const SLICE_COMMITS = 500

/** About how much memory a ledger takes. */
export const weightOf = ({ held }: Ledger): number => BYTES_PER_CHARACTER * held.length + BYTES_PER_RECORD * held.count

/** Whether the range shares a clock with any of these, which are as `joinRanges` leaves them. */
export function meets(joined: readonly Range[], [writer, clock, length]: Range): boolean {
  const next = joined[countBefore(joined, ([w, c, l]) => w < writer || (w === writer && c + l <= clock))]
  return next?.[0] === writer && next[1] < clock + length
}

export const pieceOf = (record: StoredRecord): Commit => ({
  writer: record.writer,
  clock: record.clock,
  size: 1,
  records: [record],
  elided: undefined,
})

/** A room's ledger. Where the store has an index, history only passes through it. */
export class RoomLedger extends Ledger {
  /** How many records have left it for good. */
  removals = 0
  private passing: StoredRecord[] = []

  override add(commits: readonly Commit[], origin?: unknown, loaded: readonly Commit[] = []): Applied {
    const applied = super.add(commits, origin, loaded)
    this.removals += applied.removed.length
    if (this.mayElide)
      for (const { records } of commits.concat(loaded))
        for (const one of records) if (mayElide(one)) this.passing.push(one)
    return applied
  }

  /** Merges sealed updates into an empty ledger. Nobody may read it meanwhile. */
  async open(updates: readonly Uint8Array[]): Promise<void> {
    const pieces: Commit[][] = []
    const elisions: Range[][] = []
    let bytes = 0
    for (const update of updates) {
      if (bytes > SLICE_BYTES) bytes = await setImmediate(0)
      const runs = decodeUpdate(unseal(update))
      pieces.push(parseRuns(runs))
      if (this.mayElide) elisions.push(elisionsIn(runs))
      bytes += update.length
    }
    if (bytes > SLICE_BYTES / 2) await setImmediate()
    const { ready, waiting } = groupCommits(withElisions(pieces.flat(), elisions.flat()), this.clockOf)
    for (let at = 0; at < ready.length; at += SLICE_COMMITS) {
      if (ready.length > SLICE_COMMITS) await setImmediate()
      this.add(ready.slice(at, at + SLICE_COMMITS))
    }
    this.waiting = waiting
  }

  /** Lets go of all history. Call it only when the store has it. */
  shed(): void {
    if (this.passing.length) this.unload(this.passing.splice(0))
  }

  /** Loads elided records, and returns those that a marker then removed. */
  fill(records: readonly StoredRecord[]): readonly StoredRecord[] {
    return records.length ? this.merge([encodeDated(records.map(pieceOf))]).removed : []
  }

  /** Turns the elided clocks among these into tombstones, and returns them. */
  bury(ranges: readonly Range[]): Range[] {
    const buried = this.store.bury(ranges)
    if (buried.length) this.revision++
    return buried
  }

  /** Gives records that were read from the store the arrival and the author that they would have here. */
  place(records: readonly StoredRecord[]): void {
    for (const record of records) {
      record.arrival = this.arrivals.of(record)
      record.author = this.authorOf(record.writer)
    }
  }

  /** The pieces, with tombstones for the records that have died since they were read. */
  living(pieces: readonly Commit[]): Commit[] {
    const dead = this.store.tombstonesIn(pieces.map(({ writer, clock, size }) => [writer, clock, size]))
    return pieces.map((piece) => (meets(dead, [piece.writer, piece.clock, 1]) ? { ...piece, records: [] } : piece))
  }
}
