import { lateMessages } from './late-messages.js'
import type { Node } from './nodes.js'
import { Path } from './path.js'
import { commonHead } from './rejoin.js'
import type { Tree } from './tree.js'

/** Where a thread's conversation is going on, whichever branch a handle looks at. */
export interface Front {
  readonly head: Node | undefined
  readonly path: Path
  readonly late: readonly Node[]
}

const fronts = new WeakMap<Tree, Front & { version: number }>()

/** The same on every replica that holds the same records, and the same object until the tree changes. */
export function frontOf(tree: Tree): Front {
  const { version, lead } = tree.refresh()
  const last = fronts.get(tree)
  if (last?.version === version) return last
  const head = commonHead(tree, tree.latestUnder(lead))
  const path = (last?.path ?? new Path(tree)).to(head)
  const late = tree.hasBranches
    ? lateMessages(
        tree,
        path.stops.map(({ node }) => node),
        [],
      )
    : []
  const front = { version, head, path, late }
  fronts.set(tree, front)
  return front
}

/** Its messages, from the last backwards. */
export function* backwards({ path: { stops }, late }: Front): Generator<Node> {
  yield* [...late].reverse()
  for (let at = stops.length - 1; at >= 0; at--) {
    const node = stops[at]?.node
    if (node?.message) yield node
  }
}

export function holds(front: Front, node: Node): boolean {
  for (const other of backwards(front)) if (other.message?.id === node.message?.id) return true
  return false
}
