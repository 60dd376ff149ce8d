import { lateMessages } from './late-messages.js'
import { isSilent, isStep, liveResultsOf } from './marks.js'
import type { Node } from './nodes.js'
import { callsOf } from './tool-pairs.js'
import type { Tree } from './tree.js'

const withJoined = (tree: Tree, end: Node): Node[] =>
  tree.pathTo(end).flatMap((node) => [...tree.messageNodes(node.join), node])

function idsOf(node: Node): string[] {
  if (!node.message || isSilent(node.marks)) return []
  const results = liveResultsOf(node)
  return results.length ? results.map((id) => `\n${id}`) : [node.message.id]
}

const idsIn = (nodes: readonly Node[]) => new Set(nodes.flatMap(idsOf))

/** The ids of the messages that a handle at this head shows. */
function shownAt(tree: Tree, head: Node): Set<string> {
  const path = withJoined(tree, head)
  return idsIn(path.concat(lateMessages(tree, path, [])))
}

const holdsAll = (ids: ReadonlySet<string>, others: ReadonlySet<string>) => [...others].every((id) => ids.has(id))

/** Whether the node is the ancestor, or comes below it. */
export function follows(tree: Tree, node: Node | undefined, ancestor: Node): boolean {
  let at = node
  while (at && at !== ancestor && at.n >= ancestor.n) at = tree.parentOf(at)
  return at === ancestor
}

/** Whether one request holds every message of another, in any order. */
export const takesIn = (tree: Tree, request: Node, other: Node): boolean =>
  follows(tree, request, other) || holdsAll(idsIn(withJoined(tree, request)), idsIn(withJoined(tree, other)))

/**
 * Devices that wrote at once have branches with the same messages in different orders. This picks the one that all
 * of them show, from the records alone: where the model last worked, so that a reply stays by its question and the
 * next request finds the cache. A head keeps its own branch if moving would hide a message, as after an edit.
 */
export function commonHead(tree: Tree, head: Node | undefined): Node | undefined {
  const { latest, lastModelStep } = tree
  if (!tree.hasBranches || !head || !latest) return head
  const answered = !lastModelStep || follows(tree, latest, lastModelStep) ? latest : tree.latestUnder(lastModelStep)
  if (!answered || (head === latest && head === answered)) return head
  const ofLatest = shownAt(tree, latest)
  // A live reply that is a sibling there stays one.
  const isSibling =
    isStep(answered.marks) &&
    answered.message?.role === 'assistant' &&
    !callsOf(answered.message).length &&
    !ofLatest.has(answered.message.id)
  if (isSibling) return head === latest || holdsAll(ofLatest, shownAt(tree, head)) ? latest : head
  const ofAnswered = answered === latest ? ofLatest : shownAt(tree, answered)
  const ours = head === latest ? ofLatest : head === answered ? ofAnswered : shownAt(tree, head)
  if (!holdsAll(ofAnswered, ofLatest) && holdsAll(ofLatest, ours)) return latest
  return holdsAll(ofAnswered, ours) ? answered : head
}
