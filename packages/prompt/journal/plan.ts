import { catalogOf } from '../render/catalog.js'
import { openTag } from '../render/escape.js'
import { byImportance, type Fact } from '../render/fact.js'
import { fill, frameTokens, MOST_MISSES } from '../render/render.js'
import type { CountTokens } from '../render/tokens.js'
import { block, memoryBlock } from './blocks.js'
import { type Change, changesOf, type PinnedLayer } from './changes.js'
import { type Journal, type Shown, type Tally, tokensOf } from './journal.js'
import type { Line } from './pieces.js'
import { notesOf } from './raw-notes.js'

/** The memories of one turn, pinned, and what may be spent on them. */
export interface Sources {
  /** The most widely shared first. */
  readonly layers: readonly PinnedLayer[]
  readonly user: PinnedLayer
  readonly budget: number
  readonly count: CountTokens
  /** The commits that the turn must show. */
  readonly commits: readonly string[]
}

/** A snapshot leaves the rest of the budget to changes: one that filled it would be rebased by the first. */
const SNAPSHOT_SHARE = 0.8
const NOTES_SHARE = 0.25
/** Of a snapshot's room, the most that facts may take ahead of their rank because they have just changed. */
const FRESH_SHARE = 0.5

const notesBlock = (lines: readonly Line[]) => block('memory_notes', lines)

function notesFor({ user, budget, count, commits }: Sources) {
  const frame = tokensOf(notesBlock([{ text: '' }]), count)
  return notesOf(user.view, budget * NOTES_SHARE - frame, count, commits)
}

export interface Update {
  readonly lines: Line[]
  readonly fits: boolean
  /** For a rebase to show first. */
  readonly fresh: ReadonlyMap<PinnedLayer, readonly Fact[]>
  /** Whether any of it is of a demanded commit. */
  readonly isDemanded: boolean
}

/** The changes of each layer. A set that dwarfs the budget, and was not shown, is left unread where that is safe. */
function readChanges(sources: Sources, journal: Journal, shown: Shown, isModest: (change: Change) => boolean) {
  const { layers, budget, count } = sources
  const exactly = () => layers.map((pinned) => ({ pinned, changes: changesOf(pinned, journal, shown) }))
  if (budget === Number.POSITIVE_INFINITY) return exactly()
  let unread = 0
  const all = layers.map((pinned) => {
    const catalog = catalogOf(pinned.view)
    const admits = (key: string) => {
      if (!pinned.admits(key)) return false
      if (!catalog.get(key)?.content.isFarOver?.(budget, count)) return true
      unread++
      return false
    }
    return { pinned, changes: changesOf({ ...pinned, admits }, journal, shown) }
  })
  // Its change is never sent, but it takes other large changes with it, and counts among a rebase's misses.
  const others = all.flatMap(({ changes }) => changes)
  return !unread || (others.every(isModest) && others.length + unread <= MOST_MISSES) ? all : exactly()
}

/** The change blocks and new notes of the next turn. */
export function planUpdate(sources: Sources, journal: Journal, { shown, used }: Tally): Update {
  const { budget, count } = sources
  // A new fact too large for even a rebase to put first is no reason for one.
  const isModest = (change: Change) =>
    change.isCorrection || tokensOf(change.lines, count) + frameTokens(count) <= budget * SNAPSHOT_SHARE * FRESH_SHARE
  const all = readChanges(sources, journal, shown, isModest)
  const isNew = (line: Line) => !shown.has(line.id as string)
  const notes = notesFor(sources)
  const [fitting, demanded] = [notes.fitting.filter(isNew), notes.demanded.filter(isNew)]
  const linesOf = (keep: (change: Change, pinned: PinnedLayer) => boolean, withNotes: readonly Line[]) => [
    ...all.flatMap(({ pinned, changes }) => {
      const lines = changes.flatMap((change) => (keep(change, pinned) ? change.lines : []))
      return block('memory_changes', lines, pinned.layer.attributes)
    }),
    ...notesBlock(withNotes),
  ]
  const isDemanded = (change: Change, pinned: PinnedLayer) => pinned.demanded.has(change.key)
  const fitsWith = (keep: (change: Change) => boolean) => {
    const added = linesOf((change, pinned) => keep(change) && !isDemanded(change, pinned), fitting)
    // What a demand put over the budget would only be put there again by a rebase.
    return (!added.length && sources.commits.length > 0) || used + tokensOf(added, count) <= budget
  }
  const keep = budget === Number.POSITIVE_INFINITY || fitsWith(() => true) ? () => true : isModest
  return {
    lines: linesOf((change, pinned) => keep(change) || isDemanded(change, pinned), [...fitting, ...demanded]),
    fits: keep !== isModest || fitsWith(keep),
    fresh: new Map(all.map(({ pinned, changes }) => [pinned, changes.flatMap(({ fact }) => fact ?? [])])),
    isDemanded:
      demanded.length > 0 || all.some(({ pinned, changes }) => changes.some((change) => isDemanded(change, pinned))),
  }
}

function select(pinned: PinnedLayer, fresh: readonly Fact[], tokens: number, count: CountTokens) {
  const { view, admits, demanded, layer } = pinned
  const catalog = catalogOf(view)
  const room = tokens - frameTokens(count, openTag('memory', layer.attributes)) - 1
  const first = fill(fresh.filter(({ key }) => admits(key)).sort(byImportance), room * FRESH_SHARE, count)
  const taken = new Set(first)
  let offered = 0
  function* rest() {
    for (const fact of catalog.ranked) {
      if (taken.has(fact) || !admits(fact.key)) continue
      offered++
      yield fact
    }
  }
  const ranked = fill(rest(), room - first.reduce((sum, fact) => sum + fact.tokens(count), 0), count)
  const facts = first.concat(ranked)
  const exempt = [...demanded].flatMap((key) => catalog.get(key) ?? [])
  return {
    lines: memoryBlock(layer, [...new Set(facts.concat(exempt))]),
    partial: ranked.length < offered,
  }
}

/** A new snapshot of each layer, and the notes to go beside the turn. */
export function planSnapshot(sources: Sources, fresh: Update['fresh'] | undefined) {
  const { layers, budget, count } = sources
  const notes = notesFor(sources)
  const blocks = { shared: [] as Line[], user: [] as Line[], thread: [] as Line[] }
  const sharing = layers.filter(({ layer }) => layer.level === 'shared').length
  const isBounded = budget < Number.POSITIVE_INFINITY
  let left = (budget - tokensOf(notesBlock(notes.fitting), count)) * SNAPSHOT_SHARE
  let partial = false
  for (const pinned of [...layers.filter((one) => one !== sources.user), sources.user]) {
    const { level } = pinned.layer
    // A shared memory's room depends on nothing of the user's, so that all users' requests start alike.
    const room = level === 'shared' ? (budget * SNAPSHOT_SHARE) / 2 / sharing : level === 'thread' ? left / 2 : left
    const selection = select(pinned, fresh?.get(pinned) ?? [], room, count)
    blocks[level] = blocks[level].concat(selection.lines)
    partial ||= selection.partial
    if (isBounded) left -= tokensOf(selection.lines, count)
  }
  return { blocks, partial, notes: notesBlock([...notes.fitting, ...notes.demanded]) }
}
