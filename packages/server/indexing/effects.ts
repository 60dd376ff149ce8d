import {
  type Commit,
  countBefore,
  fail,
  isHistory,
  joinRanges,
  pushTo,
  rangesOf,
  type StoredRecord,
  tombstonesAt,
  withElisions,
} from '../../core/index.js'
import type { Effects } from '../store/store-index.js'
import { foldIfDue } from './checkpoint.js'
import { ENTRY_BYTES, Packer, parsed, piecesIn, rangeOf, sealed, split } from './entries.js'
import { post, unpost } from './postings.js'
import { entriesHolding, overlapsOf } from './spans.js'
import { append, countPosted, type Space, save, tailOf } from './state.js'
import { inSlices, type Stored } from './tables.js'

const ENTRIES_PER_FETCH = 16

/** Rewrites the entries and segments that hold a record which has died, or whose offset has changed. */
async function revise(space: Space, { dead: given = [], redated = [] }: Effects): Promise<void> {
  const { tables, state } = space
  const dead = joinRanges(given.filter(([, , length]) => length > 0))
  const offsets = new Map(redated.map(({ id, offset }) => [id, offset]))
  const reached = joinRanges(dead.concat(rangesOf(redated)))
  const isDead = (piece: Commit) => piece.records.length > 0 && overlapsOf(dead, piece).length > 0
  const revised = (piece: Commit) => {
    for (const record of piece.records) record.offset = offsets.get(record.id) ?? record.offset
    return isDead(piece) ? tombstonesAt(rangeOf(piece)) : piece
  }
  const segments = (await tables.core.sizes(0, 2 ** 32)).map(([seq]) => seq)
  const bySegment = new Map<number, Commit[]>()

  async function rewrite(entries: readonly Stored[]): Promise<void> {
    const rewritten: Stored[] = []
    const history: StoredRecord[] = []
    for (const [seq, data] of entries) {
      await tables.breathe()
      const pieces = piecesIn(tables.space, data)
      const hit = pieces.filter((piece) => piece.records.length && overlapsOf(reached, piece).length)
      if (!hit.length) continue
      const update = sealed(pieces.map(revised))
      rewritten.push([seq, update])
      state.bytes += update.length - data.length
      const segment = seq <= state.folded && segments[countBefore(segments, (first) => first <= seq) - 1]
      if (!segment) state.tailBytes += update.length - data.length
      else if (!bySegment.has(segment)) bySegment.set(segment, [])
      for (const piece of hit.filter(isDead)) {
        if (segment) pushTo(bySegment, segment, tombstonesAt(rangeOf(piece)))
        history.push(...piece.records.map((record) => parsed(tables.space, record)).filter(isHistory))
      }
    }
    if (rewritten.length) await tables.log.put(rewritten)
    if (history.length) state.revised = space.seq
    await unpost(tables, history)
  }

  for await (const seqs of inSlices(tables, await entriesHolding(tables, reached), ENTRIES_PER_FETCH))
    await rewrite(await tables.log.get(seqs))
  await rewrite(await tailOf(space))
  for await (const seqs of inSlices(tables, [...bySegment.keys()], 4)) {
    const rewriteSegment = ([seq, data]: Stored): Stored => {
      const pieces = piecesIn(tables.space, data).map(revised)
      return [seq, sealed(withElisions(pieces.concat(bySegment.get(seq) ?? []), []))]
    }
    await tables.core.put((await tables.core.get(seqs)).map(rewriteSegment))
  }
  await save(space)
}

/** The commits of each entry. There is always one, so that `seq` moves. */
function* entriesOf(commits: readonly Commit[]): Generator<readonly Commit[]> {
  let bytes = 0
  for (const { records } of commits) for (const { body } of records) bytes += body.length
  if (bytes <= ENTRY_BYTES) return yield commits
  const packer = new Packer()
  for (const commit of commits) {
    for (const piece of split(commit)) {
      const full = packer.add(piece)
      if (full) yield full
    }
  }
  yield packer.take() ?? []
}

export async function apply(space: Space, effects: Effects): Promise<void> {
  const { tables } = space
  const { commits, dead, redated, erases } = effects
  if (commits.some(({ elided }) => elided?.length))
    fail('invalid_argument', 'A store takes no commit with elided clocks.')
  for (const own of entriesOf(commits)) {
    const updates = [sealed(own)]
    const history: StoredRecord[] = []
    for (const { records } of own)
      for (const record of records) if (!record.gone && isHistory(record)) history.push(record)
    await append(space, updates)
    countPosted(space, space.seq, updates)
    await save(space)
    if (history.length) await post(tables, history)
    await foldIfDue(space)
  }
  if (dead?.length || redated?.length) await revise(space, effects)
  if (erases) tables.erases()
}
