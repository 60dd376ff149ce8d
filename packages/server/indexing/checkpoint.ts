import { type Commit, elisionAt, mayElide, withElisions } from '../../core/index.js'
import { ENTRY_BYTES, parsed, piecesIn, rangeOf, sealed } from './entries.js'
import { spansOf } from './spans.js'
import { type Space, save, tailOf } from './state.js'
import type { Stored } from './tables.js'

// The core is kept in segments, each a sealed update with the core of some entries, under the `seq` of the first.

/** A tail is folded once it has this many entries or bytes. Each cold start and each read of records reads it. */
const TAIL_ENTRIES = 64
const TAIL_BYTES = 64 * 1024
/** A smaller segment is written again with the next. */
const OPEN_BYTES = 16 * 1024
/** How nearly every fact starts. Whatever else starts so is merely kept in the core. */
const CLAIM = '{"f":1,"t":"claim"'

function coreOf(space: string, pieces: readonly Commit[]): Commit[] {
  return pieces.map((piece) => {
    const [record] = piece.records
    const isLeftOut = record && !record.body.startsWith(CLAIM) && mayElide(parsed(space, record))
    return isLeftOut ? elisionAt(rangeOf(piece)) : piece
  })
}

/** Neighbours that fit in one entry together. */
function groupsOf(entries: readonly Stored[]): Stored[][] {
  const groups: Stored[][] = []
  let room = 0
  for (const entry of entries) {
    if (entry[1].length > room) {
      groups.push([])
      room = ENTRY_BYTES
    }
    groups.at(-1)?.push(entry)
    room -= entry[1].length
  }
  return groups
}

/** `entry` holds the pieces. If they are all facts, it can serve as a segment as it is. */
async function addToCore(
  { tables, state }: Space,
  firstSeq: number,
  pieces: Commit[],
  entry?: Uint8Array,
): Promise<void> {
  const [open] = state.openSegment ? await tables.core.get([state.openSegment]) : []
  const seq = open?.[0] ?? firstSeq
  const core = coreOf(tables.space, pieces)
  const isSame = !open && entry && core.every((piece, at) => piece === pieces[at])
  const data = isSame ? entry : sealed(withElisions((open ? piecesIn(tables.space, open[1]) : []).concat(core), []))
  await tables.core.put([[seq, data]])
  state.openSegment = data.length < OPEN_BYTES ? seq : undefined
}

/**
 * Joins the tail's small entries, gives them spans, and adds them to the core. Joined entries take the last of their
 * `seq`s, so a follower that lacked any of them reads them all.
 */
export async function foldIfDue(space: Space): Promise<void> {
  const { tables, state } = space
  if (state.tailEntries < TAIL_ENTRIES && state.tailBytes < TAIL_BYTES) return
  for (const group of groupsOf(await tailOf(space))) {
    await tables.breathe()
    const seqs = group.map(([seq]) => seq)
    const lastSeq = seqs.at(-1) as number
    const pieces = group.flatMap(([, data]) => piecesIn(tables.space, data)).filter(({ elided }) => !elided)
    const joined = group.length > 1 ? sealed(pieces) : undefined
    if (joined) {
      await tables.log.delete(seqs.slice(0, -1))
      await tables.log.put([[lastSeq, joined]])
      state.bytes += group.reduce((change, [, data]) => change - data.length, joined.length)
    }
    await tables.rows.put(spansOf(lastSeq, pieces))
    await addToCore(space, state.folded + 1, pieces, joined)
    state.folded = lastSeq
  }
  state.tailEntries = state.tailBytes = 0
  await save(space)
}

/** Every clock of the space, with its history elided. */
export async function readCore(space: Space): Promise<Uint8Array[]> {
  const { tables, state } = space
  const updates: Uint8Array[] = []
  for (let seq = 0; seq < state.folded; await tables.breathe()) {
    const [lastSeq = state.folded] = (await tables.core.sizes(seq, 64))[63] ?? []
    for (const [, data] of await tables.core.between(seq, lastSeq)) updates.push(data)
    seq = lastSeq
  }
  const tail = (await tailOf(space)).flatMap(([, data]) => piecesIn(tables.space, data)).filter(({ elided }) => !elided)
  if (tail.length) updates.push(sealed(withElisions(coreOf(tables.space, tail), [])))
  return updates
}

/** An update with every tombstone of the space. */
export async function readTombstones(space: Space): Promise<Uint8Array> {
  const { tables } = space
  const dead: Commit[] = []
  for (const data of await readCore(space)) {
    await tables.breathe()
    for (const piece of piecesIn(tables.space, data)) if (!piece.records.length && !piece.elided) dead.push(piece)
  }
  return sealed(dead)
}
