import { checksumOf, isId, orderOf, type StoredRecord } from '../../core/index.js'
import type { CutValue } from '../conversation/cut.js'
import { lateMessages } from '../conversation/late-messages.js'
import type { Node } from '../conversation/nodes.js'
import { lostBy, type Said } from '../conversation/path.js'
import { digestOf } from '../conversation/summaries.js'
import { countOf, summaryValueOf } from '../conversation/summary-value.js'
import { crossingOf } from '../conversation/top.js'
import { countAt, type Transcript } from '../conversation/transcript.js'
import type { Tree } from '../conversation/tree.js'
import { entryOf } from '../journal/entry.js'
import { JOURNAL, MESSAGE, SUMMARY } from '../messages/record-types.js'
import type { ThreadState } from './thread-state.js'

/** A summary with more messages before it has no cut. */
const MOST_KEPT = 100
const MOST_TRIES = 8

/** The last user's message from `from` up to `to` that parts the thread in two. With it, a turn has its question. */
function findCut(tree: Tree, said: readonly Said[], from: number, to: number): { node: Node; end: number } | undefined {
  let highest = Number.POSITIVE_INFINITY
  for (let end = to, tries = 0; end > from && tries < MOST_TRIES; end--) {
    const { message, key, joined } = said[end - 1] as Said
    const node = message.role === 'user' && !joined ? tree.nodes.get(tree.currentId(key)) : undefined
    if (!node || node.n > highest) continue
    tries++
    const crossing = crossingOf(tree, node)
    const late = crossing === undefined && tree.hasBranches ? lateBefore(tree, node) : undefined
    if (crossing === undefined && !late) return { node, end }
    highest = crossing ?? (late as Node).n - 1
  }
  return undefined
}

function lateBefore(tree: Tree, cut: Node): Node | undefined {
  const path = tree.pathTo(cut).flatMap((node) => [...tree.messageNodes(node.join), node])
  return lateMessages(tree, path, []).find(({ n }) => n < cut.n)
}

function sumBetween(records: readonly StoredRecord[], from: number, to: number, start = 0): number {
  return checksumOf(
    records.filter((record) => orderOf(record) >= from && orderOf(record) < to),
    start,
  )
}

function isBare(tree: Tree, cut: Node): boolean {
  for (let at: Node | undefined = cut; at; at = tree.parentOf(at))
    if (entryOf(at.record)?.base || lostBy(tree, at).length) return false
  return !tree.top || !!tree.cut?.bare
}

/** The cut for a summary of the stored messages from `from` up to `to`, if it can have one. */
export function planCut(
  { id, replica, branch: { tree } }: ThreadState,
  transcript: Transcript,
  from: number,
  to: number,
): CutValue | undefined {
  const { ledger } = replica
  const { said, gap } = transcript
  const earlier = gap?.cut
  const found = from <= MOST_KEPT && findCut(tree, said, gap ? gap.end - 1 : from, to)
  if (!found) return undefined
  const { node, end } = found
  const start = earlier?.floor ?? Number.NEGATIVE_INFINITY
  if (tree.unplaced.some(({ n }) => n >= start && n < node.n)) return undefined

  const kept = said.slice(0, from).map(({ key }) => key)
  const first = earlier?.first ?? said[from]?.key
  const mayBeUsed = (summary: StoredRecord) => {
    const key = summaryValueOf(summary)?.first
    if (!isId(key)) return false
    if (countOf(summary) >= countAt(transcript, to) - from || kept.includes(key)) return true
    const message = ledger.find(key)
    return key !== first && (message ? orderOf(message) >= node.n : !ledger.has(key) || tree.isElided(key))
  }
  const summaries = ledger.records(SUMMARY, id)
  const after = earlier?.since ?? Number.NEGATIVE_INFINITY
  const rivals = summaries.filter((summary) => orderOf(summary) >= after && mayBeUsed(summary))
  const next = summaries.reduce((most, summary) => Math.max(most, orderOf(summary) + 1), Math.max(after, 0))
  const since = rivals.reduce((least, one) => Math.min(least, orderOf(one)), Math.min(next, Math.floor(replica.now())))
  if (since < after) return undefined
  return {
    node: (said[end - 1] as Said).key,
    floor: node.n,
    count: countAt(transcript, end),
    state: digestOf(transcript, from, end).state,
    kept,
    below: [MESSAGE, JOURNAL].reduce(
      (sum, type) => sumBetween(ledger.records(type, id), start, node.n, sum),
      earlier?.below ?? 0,
    ),
    since,
    older: sumBetween(summaries, after, since, earlier?.older),
    bare: isBare(tree, node) || undefined,
  }
}
