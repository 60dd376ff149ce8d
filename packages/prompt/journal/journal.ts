import { isObject, type Ledger, positionOf, type Range, rangesIn, type StoredRecord } from '../../core/index.js'
import { type Overlay, overlaysOf } from '../conversation/summaries.js'
import { countAt, type Transcript } from '../conversation/transcript.js'
import { type CountTokens, countOnce } from '../render/tokens.js'
import type { RebaseCause } from '../types.js'
import type { Cipher } from './cipher.js'
import type { Base, Entry } from './entry.js'
import { condemned, type Line, openPiece, readLines } from './pieces.js'
import { applyClocks, type Seen } from './seen.js'

/** A path's entries since its last snapshot, with their text. */
export interface Journal {
  readonly base: Base
  /** As `base.blocks`. */
  readonly blocks: readonly (readonly Line[])[]
  readonly overlays: readonly Overlay[]
  readonly turns: readonly JournalTurn[]
  readonly last: JournalTurn
  readonly seen: Seen
}

export interface JournalTurn {
  readonly entry: Entry
  /** The number of messages before it. */
  readonly after: number
  readonly changes: readonly Line[]
  readonly aside: readonly Line[]
}

/** The lines that last told the model about each item. */
export type Shown = Map<string, readonly Line[]>

export const SECTION = 'section:'

export const tokensOf = (lines: readonly Line[], count: CountTokens): number =>
  lines.reduce((sum, line) => sum + countOnce(line, count, () => `${line.text}\n`), 0)

/** Sections have budgets of their own. */
export const budgeted = (lines: readonly Line[]): Line[] => lines.filter((line) => !line.id?.startsWith(SECTION))

/** Why a record that a journal names is not here. A tombstone does not say, but prune and refusal records stay. */
export function causeOfLoss(ledger: Ledger, id: string): RebaseCause {
  const held = ledger.get(id)
  const isSealed = held && !condemned.has(held) && isObject(held.value) && 'sealed' in held.value
  if (isSealed || !ledger.has(id) || ledger.isElided(positionOf(id))) return 'missing_records'
  const { writer, clock } = positionOf(id)
  const holds = (range: Range) => range[0] === writer && range[1] <= clock && clock < range[1] + range[2]
  const isNamedBy = (type: string) =>
    ledger.recordsOf(type).some((order) => !(order.value as { erases?: true }).erases && rangesIn(order).some(holds))
  return isNamedBy('prune') ? 'pruning' : isNamedBy('refusal') ? 'missing_records' : 'erasure'
}

/** Where the last snapshot is, or -1. */
export function lastBaseIn(entries: Transcript['entries']): number {
  let start = entries.length - 1
  while (start >= 0 && !entries[start]?.entry.base) start--
  return start
}

/** The journal; or why the requests that it stood for can no longer be repeated; or undefined before the first one. */
export function readJournal(
  ledger: Ledger,
  transcript: Transcript,
  cipher?: Cipher,
): Journal | RebaseCause | undefined {
  const { entries, lost } = transcript
  const start = lastBaseIn(entries)
  const first = entries[start]
  const base = first?.entry.base
  if (!first || !base) return lost.length ? causeOfLoss(ledger, lost[0] as string) : undefined

  let missing: string | undefined
  const read = (id: string | undefined): Line[] => {
    const lines = id === undefined ? [] : readLines(ledger, id, (record) => openPiece(record, cipher))
    if (typeof lines !== 'string') return lines
    missing ??= lines
    return []
  }
  const blocks = base.blocks.map(read)
  const seen: Seen = new Map()
  const turns = entries.slice(start).map(({ entry, after }) => {
    const clocks =
      typeof entry.seen === 'string' ? read(entry.seen).flatMap(({ text }) => text.split('\n')) : entry.seen
    applyClocks(seen, positionOf(entry.record.commit), clocks)
    return { entry, after, changes: read(entry.changes), aside: read(entry.aside) }
  })
  const summaries = base.summaries.flatMap((id): StoredRecord | [] => ledger.get(id) ?? [])
  missing ??= base.summaries.find((id) => !ledger.get(id))
  if (missing) return causeOfLoss(ledger, missing)
  const last = turns[turns.length - 1] as JournalTurn
  if (countAt(transcript, last.after) !== last.entry.messages)
    return lost.length ? causeOfLoss(ledger, lost[lost.length - 1] as string) : 'erasure'
  return { base, blocks, overlays: overlaysOf(summaries, transcript, first.after), turns, last, seen }
}

/** Applies one block, and returns the lines that it makes obsolete. */
export function show(shown: Shown, lines: readonly Line[]): Line[] {
  const obsolete: Line[] = []
  const told = new Set<string>()
  for (const line of lines) {
    const { id } = line
    if (!id) continue
    const earlier = shown.get(id) ?? []
    if (!told.has(id) && !line.sum) for (const old of earlier) obsolete.push(old)
    if (line.role === 'gone') shown.delete(id)
    else shown.set(id, told.has(id) ? [...earlier, line] : [line])
    told.add(id)
  }
  return obsolete
}

export interface Tally {
  readonly shown: Shown
  /** Tokens that count against the budget. */
  readonly used: number
  /** Tokens that a new snapshot would drop, and their sum over all the requests that have carried them. */
  readonly obsolete: number
  readonly carried: number
}

export function tally({ blocks, turns }: Journal, count: CountTokens): Tally {
  const shown: Shown = new Map()
  let used = 0
  let obsolete = 0
  let carried = 0
  for (const lines of blocks.slice(1)) {
    show(shown, lines)
    used += tokensOf(budgeted(lines), count)
  }
  for (const { changes, aside } of turns) {
    if (changes.length) {
      obsolete += tokensOf(show(shown, changes).concat(changes.filter((line) => !line.id)), count)
      used += tokensOf(budgeted(changes), count)
    }
    if (aside.length) show(shown, aside)
    carried += obsolete
  }
  return { shown, used, obsolete, carried }
}
