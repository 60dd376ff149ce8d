import { firstIdOf } from '../../core/index.js'
import { type Entry, entryOf } from '../journal/entry.js'
import type { Message, ThreadMessage } from '../messages/message.js'
import type { Node } from './nodes.js'
import type { Tree } from './tree.js'

/** A message on a path. */
export interface Said {
  readonly message: Message
  /** Names it for good, on every device. */
  readonly key: string
  /** Written after some other history than this path's. */
  readonly joined: boolean
}

/** A node on a path. A joined one was written on another branch. */
export interface Stop {
  readonly node: Node
  readonly joined: boolean
}

/** The ids of the records that a node names as its parent or joins, and that have been removed. */
export const lostBy = (tree: Tree, { record, up, join }: Node): string[] =>
  record === tree.top?.record ? [] : [...up.slice(0, 1), ...join].filter((id) => !tree.nodes.has(id))

/**
 * The way from the root of a tree to one node. It goes on at the cost of the new nodes, and its lists grow in
 * place: copy what must hold still across an await.
 */
export class Path {
  readonly stops: Stop[] = []
  readonly messages: ThreadMessage[] = []
  readonly said: Said[] = []
  readonly entries: { readonly entry: Entry; readonly after: number }[] = []
  readonly lost: string[] = []
  private readonly tree: Tree
  private readonly generation: number
  private readonly nodes = new Set<Node>()
  private end: Node | undefined

  constructor(tree: Tree) {
    this.tree = tree
    this.generation = tree.generation
  }

  /** This path, gone on to the node; or a new one, if the node does not follow from it. */
  to(end: Node | undefined): Path {
    const { tree } = this
    if (this.generation !== tree.generation) return new Path(tree).to(end)
    const added: Node[] = []
    let at = end
    for (; at && at !== this.end; at = tree.parentOf(at)) added.push(at)
    const path = at === this.end ? this : new Path(tree)
    for (const node of added.reverse()) {
      // A message that was written again can put on the path what a later node had taken for late.
      for (const joined of tree.messageNodes(node.join)) path.join(joined)
      // It can also take from the path what this node had followed.
      if (tree.hasBranches) for (const above of tree.messageNodes(node.up).reverse()) path.join(above)
      path.add(node, false)
    }
    path.end = end
    return path
  }

  /** What it goes on from comes first. That may have left the path since, as a node that lost its parent can move. */
  private join(node: Node): void {
    const { tree, nodes } = this
    const isShown = ({ message }: Node) => !!message && tree.messages.get(message.id)?.some((one) => nodes.has(one))
    const run: Node[] = []
    for (let at: Node | undefined = node; at && !nodes.has(at) && (at === node || !isShown(at)); ) {
      if (at.message) run.push(at)
      const parent = tree.parentOf(at)
      at = parent && at.up.includes(parent.record.id) ? parent : undefined
    }
    for (const one of run.reverse()) this.add(one, true)
  }

  private add(node: Node, joined: boolean): void {
    const { message, record } = node
    this.stops.push({ node, joined })
    this.nodes.add(node)
    for (const id of lostBy(this.tree, node)) this.lost.push(id)
    if (message) {
      this.messages.push(message)
      this.said.push({ message, key: firstIdOf(record), joined })
    } else this.entries.push({ entry: entryOf(record) as Entry, after: this.said.length })
  }
}
