import type { Node } from './nodes.js'
import type { Tree } from './tree.js'

function messagesUpTo(tree: Tree, end: Node) {
  const nodes = tree.pathTo(end).flatMap((node) => [...node.join.map((id) => tree.nodes.get(id)), node])
  return nodes.flatMap((node) => node?.message ?? [])
}

/**
 * The thread's latest request, if it was built on another branch and holds every message of this one. Going on from
 * there loses nothing, and ends a fork that would otherwise miss the cache at each change of device.
 */
export function overtakenBy(tree: Tree, head: Node | undefined): Node | undefined {
  const request = tree.lastEntry
  if (!tree.hasBranches || !head || !request) return undefined
  let at: Node | undefined = head
  while (at && at !== request && at.n >= request.n) at = tree.parentOf(at)
  if (at === request) return undefined
  const ours = messagesUpTo(tree, head)
  // A tool loop ends where it began, as its thinking is bound to this branch.
  if (ours[ours.length - 1]?.role === 'tool') return undefined
  const theirs = new Set(messagesUpTo(tree, request).map(({ id }) => id))
  return ours.every(({ id }) => theirs.has(id)) ? request : undefined
}
