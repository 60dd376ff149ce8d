import { JOURNAL, MESSAGE } from '../messages/record-types.js'
import { compareNodes, type Node, nodeOf } from './nodes.js'
import { NAMED_ANCESTORS, Tree } from './tree.js'

export interface Ascent {
  /** Undefined for the thread's root. */
  readonly top: Node | undefined
  /** Whether it stopped early, at a node that is not held. */
  readonly isShort: boolean
}

const latestOf = (nodes: Iterable<Node>) => [...nodes].reduce((a, b) => (compareNodes(a, b) > 0 ? a : b))

export const heldNodes = ({ ledger, threadId }: Tree): Node[] =>
  [MESSAGE, JOURNAL].flatMap((type) => ledger.records(type, threadId)).flatMap((record) => nodeOf(record) ?? [])

/**
 * Goes up from a node, past `count` messages if they are held, to a message at which a tree can start: the node, and all
 * that joins the path to it, is under that.
 */
export function topAbove(tree: Tree, start: Node, count: number): Ascent {
  const ascent = ascend(tree, start, count, true)
  if (!ascent.hasGuessed) return ascent
  const trial = new Tree(tree.ledger, tree.threadId).startAt(ascent.top, undefined)
  return trial.nodes.has(start.record.id) ? ascent : ascend(tree, start, count, false)
}

/** With `mayGuess`, a node whose named ancestors are all gone is taken to follow the last node before it. */
function ascend(tree: Tree, start: Node, count: number, mayGuess: boolean): Ascent & { hasGuessed: boolean } {
  const { ledger } = tree
  const isThere = (id: string) => !!ledger.get(id) || tree.isElided(id)
  const ahead = new Set([start])
  let [top, left, hasGuessed, isAtRoot] = [start, count, false, false]
  while (ahead.size) {
    const node = latestOf(ahead)
    ahead.delete(node)
    if (node.message && !ahead.size && !isAtRoot) {
      top = node
      if (left <= 0) return { top, isShort: false, hasGuessed }
    }
    if (node.message) left--
    const parent = node.up.map(tree.currentId).find(isThere)
    const named = [...(parent === undefined ? [] : [parent]), ...node.join.map(tree.currentId).filter(isThere)]
    const above = named.map((id) => ledger.get(id)).map((record) => record && nodeOf(record))
    if (parent === undefined && node.up.length >= NAMED_ANCESTORS) {
      const earlier = mayGuess ? heldNodes(tree).filter(({ n }) => n < node.n) : []
      above.push(earlier.length ? latestOf(earlier) : undefined)
      hasGuessed = true
    } else if (parent === undefined) isAtRoot = true
    for (const next of above) {
      if (!next || next.n >= node.n) return { top, isShort: true, hasGuessed }
      ahead.add(next)
    }
  }
  return { top: undefined, isShort: false, hasGuessed }
}

/** The lowest time that a node from `cut` on reaches back to, past it. Undefined if they all go on from it. */
export function crossingOf(tree: Tree, cut: Node): number | undefined {
  let lowest = Number.POSITIVE_INFINITY
  for (const node of tree.nodes.values()) {
    if (node.n < cut.n || node === cut || tree.isAnchored(node)) continue
    const parent = tree.parentOf(node)
    if (parent !== cut && (parent?.n ?? 0) <= cut.n) lowest = Math.min(lowest, parent?.n ?? 0)
    if (node.join.length)
      for (const { n } of tree.messageNodes(node.join)) if (n <= cut.n) lowest = Math.min(lowest, n - 1)
  }
  for (const node of tree.outside.values()) if (node.n >= cut.n && !tree.isAnchored(node)) return 0
  return Number.isFinite(lowest) ? lowest : undefined
}
