// Finds a reply's steps in a thread's tree, and the journal entries from which the request of each was built.

import { fail, quote } from '../../../core/index.js'
import { compareNodes, type Node } from '../../conversation/nodes.js'
import { callsOf } from '../../conversation/tool-pairs.js'
import type { Tree } from '../../conversation/tree.js'
import { type Entry, entryOf } from '../../journal/entry.js'
import { causeOfLoss } from '../../journal/journal.js'

/** One assistant message of a reply. */
export interface Step {
  readonly id: string
  /** From the snapshot to the entry of its request, or why there are none. */
  readonly entries: readonly Entry[] | 'gone' | 'no_request'
}

const hasCalls = ({ message }: Node) => !!message && callsOf(message).length > 0

/** A reply ends with a message that calls no tool, unless that only introduces a call which is stored apart. */
function isSameReply(parent: Node, child: Node): boolean {
  if (parent.message?.role === 'user' || child.message?.role === 'user') return false
  return parent.message?.role !== 'assistant' || hasCalls(parent) || hasCalls(child)
}

/** An erasure takes an entry only with its whole thread, so a parent that was erased is a message. */
function lossAbove(tree: Tree, { up: [parent] }: Node): 'message' | 'any' | undefined {
  if (parent === undefined || tree.nodes.has(parent)) return undefined
  return causeOfLoss(tree.ledger, parent) === 'erasure' ? 'message' : 'any'
}

/** Where a tool loop was regenerated halfway, it goes on along the preferred branch, or else the latest. */
function nodesOfReply(tree: Tree, node: Node, prefers: (node: Node) => boolean): Node[] {
  const nodes = [node]
  for (let at = node, parent = tree.parentOf(at); parent && isSameReply(parent, at); parent = tree.parentOf(at)) {
    nodes.unshift(parent)
    at = parent
  }
  for (let at: Node | undefined = node; at; ) {
    const parent: Node = at
    const children = tree.childrenOf(parent).filter((child) => isSameReply(parent, child))
    at = children.find(prefers) ?? children.sort(compareNodes).pop()
    if (at) nodes.push(at)
  }
  return nodes
}

/** Undefined if the snapshot is before the part of the thread that the tree holds. */
function entriesUpTo(tree: Tree, request: Node): Step['entries'] | undefined {
  const entries: Entry[] = []
  for (let at: Node | undefined = request; at; at = tree.parentOf(at)) {
    const entry = entryOf(at.record)
    if (entry) entries.push(entry)
    if (entry?.base) return entries.reverse()
    if (at.record === tree.top?.record) return undefined
    if (lossAbove(tree, at) === 'any') break
  }
  return 'gone'
}

/** A step with no entry of its own, as when an SDK runs the loop, was shown what the step before it was. */
function entriesOfStep(tree: Tree, step: Node): Step['entries'] | undefined {
  for (let at = step; ; ) {
    const parent = tree.parentOf(at)
    const loss = lossAbove(tree, at)
    // With messages missing in between, the entry above may be that of an earlier reply.
    if (loss === 'any' || (loss && parent && !parent.message)) return 'gone'
    if (!parent || !isSameReply(parent, at)) return 'no_request'
    if (!parent.message) return entriesUpTo(tree, parent)
    at = parent
  }
}

/** Undefined if the tree lacks the message, or starts too late to tell. */
export function stepsOf(tree: Tree, messageId: string, prefers: (node: Node) => boolean): Step[] | undefined {
  const named = tree.refresh().messages.get(messageId)
  const node = named?.find(prefers) ?? named?.[0]
  if (!node) return undefined
  if (node.message?.role !== 'assistant')
    fail('invalid_argument', `${quote(messageId)} is not an assistant message. Give the id of a reply.`)
  const nodes = nodesOfReply(tree, node, prefers)
  if (nodes[0]?.record === tree.top?.record) return undefined
  const steps: Step[] = []
  for (const one of nodes) {
    if (one.message?.role !== 'assistant') continue
    const entries = entriesOfStep(tree, one)
    if (!entries) return undefined
    steps.push({ id: one.message.id, entries })
  }
  return steps
}
