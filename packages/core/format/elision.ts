import { countBefore, pushTo } from '../base/groups.js'
import type { Commit, StoredRecord } from './record.js'
import type { Range } from './record-format.js'
import type { Run } from './update-codec.js'

// A clock is a record, a tombstone, or elided: its record is held elsewhere. An update spells an elided clock as a
// gap, so whoever knows nothing of elision waits for it, and never takes it for deleted.

/** What grows with the conversation, and is fetched when it is needed. All else reaches every replica. */
export const HISTORY_TYPES: ReadonlySet<string> = new Set(['message', 'journal', 'summary', 'piece', 'thread', 'chunk'])

export const isHistory = ({ type }: StoredRecord): boolean => HISTORY_TYPES.has(type)

/** A copy always replicates, as the fate of its original's receipt depends on it. */
export const mayElide = (record: StoredRecord): boolean => isHistory(record) && !record.fields.was

export const tombstonesAt = ([writer, clock, size]: Range): Commit => ({
  writer,
  clock,
  size,
  records: [],
  elided: undefined,
})

export const elisionAt = (range: Range): Commit => ({ ...tombstonesAt(range), elided: [range] })

/** The commit without those of its records. */
export function elide(commit: Commit, isLeftOut: (record: StoredRecord) => boolean = mayElide): Commit {
  const left = commit.records.filter((record) => !record.gone && isLeftOut(record))
  if (!left.length) return commit
  const elided = [...(commit.elided ?? []), ...left.map(({ writer, clock }): Range => [writer, clock, 1])]
  const records = commit.records.filter((record) => record.gone || !isLeftOut(record))
  return { ...commit, records, elided: elided.sort((a, b) => a[1] - b[1]) }
}

export const elisionsIn = (runs: readonly Run[]): Range[] =>
  runs.flatMap(({ writer, clock, elided }): Range[] => (elided ? [[writer, clock, elided]] : []))

/** The parts of the ranges that none of the pieces covers. */
export function rangesOutside(ranges: readonly Range[], pieces: readonly Commit[]): Range[] {
  const covered = new Map<number, [from: number, to: number][]>()
  for (const { writer, clock, size } of [...pieces].sort((a, b) => a.clock - b.clock)) {
    const spans = covered.get(writer)
    const last = spans?.[spans.length - 1]
    if (last && last[1] >= clock) last[1] = Math.max(last[1], clock + size)
    else pushTo(covered, writer, [clock, clock + size])
  }
  const outside: Range[] = []
  for (const [writer, clock, length] of ranges) {
    const spans = covered.get(writer) ?? []
    const end = clock + length
    for (let from = clock, index = countBefore(spans, ([, to]) => to <= clock); from < end; index++) {
      const [start, next] = spans[index] ?? [end, end]
      if (start > from) outside.push([writer, from, Math.min(start, end) - from])
      from = next
    }
  }
  return outside
}

/** Adds elisions to pieces that are yet to be grouped. A record or a tombstone says more, so it takes their place. */
export function withElisions(pieces: Commit[], elisions: readonly Range[]): Commit[] {
  const all = elisions.concat(pieces.flatMap(({ elided }) => elided ?? []))
  if (!all.length) return pieces
  const solid = pieces.filter(({ elided }) => !elided)
  return solid.concat(rangesOutside(all, solid).map(elisionAt))
}
