import { type Commit, fail, isHistory, limits, parseRuns, type Run, runsInSlices } from '../../core/index.js'
import { foldIfDue } from './checkpoint.js'
import { ENTRY_BYTES, Packer, parsed, piecesIn, reading, sealed } from './entries.js'
import { post } from './postings.js'
import { append, countPosted, type Space, save } from './state.js'
import { inSlices, type Tables } from './tables.js'

/** A longer entry holds several records, and is cut up. Only `Store.write` and the first release make one. */
const LONGEST_ENTRY = limits.recordBytes + 8 * ENTRY_BYTES
/** One transaction takes in about this much, so that others get their turn and a crash loses little. */
const STEP_BYTES = 512 * 1024
const STEP_ENTRIES = 512

/** A long entry in memory, on its way into short ones. */
export class Cutter {
  readonly seq: number
  private readonly epoch: string
  private readonly space: string
  private readonly runs: Iterator<Run | undefined>
  private waiting: Commit[] = []
  /** How many pieces came before those that wait. */
  private at = 0

  constructor({ space, head }: Tables, seq: number, data: Uint8Array) {
    this.seq = seq
    this.epoch = head.epoch
    this.space = space
    this.runs = runsInSlices(data)
  }

  fits({ tables, state }: Space, seq: number): boolean {
    return seq === this.seq && tables.head.epoch === this.epoch && this.at <= (state.move?.pieces ?? 0)
  }

  /** The piece that has this many before it. It never goes back. */
  async pieceAt(index: number, breathe: Tables['breathe']): Promise<Commit | undefined> {
    while (index >= this.at + this.waiting.length) {
      await breathe()
      const { done, value: run } = reading(this.space, () => this.runs.next())
      if (done) return undefined
      this.at += this.waiting.length
      this.waiting = run ? reading(this.space, () => parseRuns([run])) : []
    }
    return this.waiting[index - this.at]
  }
}

/** Moves the next part of a long entry to the end of the log, and deletes the entry once all of it is there. */
async function cut(space: Space, cutter: Cutter, move: { pieces: number }): Promise<void> {
  const packer = new Packer()
  const updates: Uint8Array[] = []
  let isDone = false
  for (let index = move.pieces, bytes = 0; bytes < 2 * STEP_BYTES && !isDone; index++) {
    const piece = await cutter.pieceAt(index, space.tables.breathe)
    isDone = !piece
    const full = piece ? packer.add(piece) : packer.take()
    if (!full) continue
    const update = sealed(full)
    updates.push(update)
    bytes += update.length
    move.pieces = index
  }
  // An entry must follow the one that is deleted, even if that held nothing.
  await append(space, updates.length ? updates : [sealed([])])
  if (isDone) move.pieces = 0
  await save(space)
  if (isDone) await space.tables.log.delete([cutter.seq])
}

/** Entries keep their order, so that any start of the log is a state that the space was once in. */
async function moveToEnd(space: Space, lastSeq: number): Promise<void> {
  const entries = await space.tables.log.between(space.state.posted, lastSeq)
  await append(
    space,
    entries.map(([, data]) => data),
  )
  await save(space)
  await space.tables.log.delete(entries.map(([seq]) => seq))
}

async function takeIn(space: Space, lastSeq: number): Promise<void> {
  const { tables, state } = space
  state.move = undefined
  await save(space)
  for (const [seq, data] of await tables.log.between(state.posted, lastSeq)) {
    const records = piecesIn(tables.space, data).flatMap((piece) => piece.records)
    for await (const some of inSlices(tables, records, 200))
      await post(tables, some.map((record) => parsed(tables.space, record)).filter(isHistory))
    countPosted(space, seq, [data])
    await foldIfDue(space)
  }
  await save(space)
}

export const isBehind = ({ state, seq }: Space): boolean => state.posted < seq

/**
 * One step towards indexing the entries that others have written. Where it comes to a long entry for which it has no
 * cutter, it does nothing, and returns that entry's `seq`.
 */
export async function catchUp(space: Space, cutter: Cutter | undefined): Promise<number | undefined> {
  const { tables, state } = space
  const sizes = await tables.log.sizes(state.posted, STEP_ENTRIES)
  const [firstSeq, firstBytes] =
    sizes[0] ?? reading(tables.space, () => fail('storage_failed', 'Its last entry is missing.'))
  const isLong = firstBytes > LONGEST_ENTRY
  if (isLong && !cutter?.fits(space, firstSeq)) return firstSeq
  if (space.isOutdated) await tables.clear()
  space.isOutdated = false
  if (isLong && cutter) {
    if (!state.move || state.move.until < firstSeq) state.move = { until: space.seq, pieces: 0 }
    await cut(space, cutter, state.move)
    return undefined
  }
  const moves = firstSeq <= (state.move?.until ?? 0)
  let lastSeq = firstSeq
  let total = 0
  for (const [seq, bytes] of sizes) {
    total += bytes
    if (total > STEP_BYTES || (moves && seq > (state.move?.until ?? 0))) break
    lastSeq = seq
  }
  await (moves ? moveToEnd : takeIn)(space, lastSeq)
  return undefined
}
