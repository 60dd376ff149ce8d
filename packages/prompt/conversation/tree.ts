import {
  type Cursor,
  firstIdOf,
  type Ledger,
  orderOf,
  positionOf,
  pushTo,
  type StoredRecord,
} from '../../core/index.js'
import { entryOf } from '../journal/entry.js'
import { JOURNAL, MESSAGE } from '../messages/record-types.js'
import type { Cut } from './cut.js'
import { compareNodes, type Node, nodeOf, relink } from './nodes.js'

const NONE: readonly Node[] = []

/**
 * The messages and journal entries of one thread, or those under its `top`. In its methods, `undefined` is the root.
 * An elided node has not been removed, so whatever hangs on it stays outside.
 */
export class Tree {
  readonly ledger: Ledger
  readonly threadId: string
  /** Counts the times that it has changed. */
  version = 0
  /** Counts the times that it has started over. Between them, no node leaves or changes its place. */
  generation = 0
  /** The last node to be added. */
  tip: Node | undefined
  /** Counts the changes other than a node that merely goes on from the tip. */
  irregularChanges = 0
  /** The greatest Lamport time. */
  time = 0
  hasBranches = false
  /** The latest node of the stored messages, on any branch. */
  latest: Node | undefined
  /** The latest of them that is a request, a reply or a tool's result. */
  lastModelStep: Node | undefined
  /** Whether any message wants a reply. Until then, nothing below counts. */
  hasAsks = false
  /** The latest of the user's messages, and of the first steps of regenerated replies. */
  lastSaid: Node | undefined
  private lastAgain: Node | undefined
  /** The latest message that was stored under a lease, and the latest node of each lease. */
  lastStep: Node | undefined
  readonly replies = new Map<string, Node>()
  /** The requests to regenerate whose reply has begun. */
  readonly regenerated = new Set<string>()
  readonly nodes = new Map<string, Node>()
  /** By message id. Two devices may each have stored a message under one id. */
  readonly messages = new Map<string, Node[]>()
  /** The entries of apps that keep their own messages, by the digest of the conversation before them. */
  readonly anchored = new Map<string, Node[]>()
  /** Set where the tree starts at a node, and not at the thread's root. */
  top: Node | undefined
  /** Set where the nodes before it may not all be here. */
  cut: Cut | undefined
  /** The nodes that are held and hang on one that is elided, or that is not under the top. */
  readonly outside = new Map<string, Node>()
  private readonly cursor: Cursor
  private readonly parents = new Map<Node, Node | undefined>()
  private readonly children = new Map<Node | undefined, Node[]>()
  private read: { list: readonly StoredRecord[]; count: number }[] = []
  /** Nodes that name one which has not arrived. */
  private waiting: Node[] = []
  /** The ids that nodes have named, and that were not in the tree then. */
  private readonly missed = new Set<string>()
  /** The time of the latest node that has lost all its named ancestors. Any earlier node may be its parent. */
  private orphanTime = 0
  private hasCopies = false

  constructor(ledger: Ledger, threadId: string) {
    this.ledger = ledger
    this.threadId = threadId
    this.cursor = ledger.cursor()
  }

  get cutNode(): Node | undefined {
    return this.cut && this.nodes.get(this.currentId(this.cut.node))
  }

  /** The nodes that are held, and have no place in it yet. */
  get unplaced(): Node[] {
    return [...this.waiting, ...this.outside.values()]
  }

  /** Whether it is the entry of an app that keeps its own messages. */
  isAnchored({ message, record }: Node): boolean {
    return !message && entryOf(record)?.anchor !== undefined
  }

  startAt(top: Node | undefined, cut: Cut | undefined): this {
    if (top !== this.top || cut !== this.cut) this.clear()
    this.top = top
    this.cut = cut
    return this.refresh()
  }

  isElided(id: string): boolean {
    return this.ledger.elided > 0 && this.ledger.isElided(positionOf(id))
  }

  /** Takes in what has arrived, or starts over if a record has left, or has come after nodes were placed without it. */
  refresh(): this {
    const lists = [MESSAGE, JOURNAL].map((type) => this.ledger.records(type, this.threadId))
    if (this.read.some(({ list, count }, index) => count && list !== lists[index])) this.clear()
    // An elided clock may have become a tombstone.
    if (this.cursor.isRevised && !this.cursor.advance() && this.outside.size) this.clear()
    const fresh = lists.flatMap((list, index) => list.slice(this.read[index]?.count ?? 0))
    if (!fresh.length && !this.waiting.length) return this
    // Nodes that were placed without a message may name it by its earlier id.
    const bringsCopies = fresh.some(({ fields }) => fields.was)
    if (this.read.length && bringsCopies) return this.clear().refresh()
    this.hasCopies ||= bringsCopies
    this.read = lists.map((list) => ({ list, count: list.length }))
    const counts = (record: StoredRecord) =>
      orderOf(record) >= (this.top?.n ?? 0) &&
      (record.type === MESSAGE ? this.currentId(record.id) === record.id : entryOf(record))
    const candidates = this.waiting.concat(fresh.filter(counts).flatMap((record) => nodeOf(record) ?? []))
    if (this.hasCopies) for (const node of candidates) relink(node, this.currentId)
    const held = new Set<string>()
    const ready = new Map<string, Node>()
    const isAbsent = (id: string) => !ready.has(id) && (held.has(id) || !this.ledger.has(id))
    this.waiting = candidates.sort(compareNodes).filter((node) => {
      const waits = node.up.some(isAbsent) || node.join.some(isAbsent)
      if (waits) held.add(node.record.id)
      else ready.set(node.record.id, node)
      return waits
    })
    for (const [id, { n }] of ready) if (this.missed.has(id) || n < this.orphanTime) return this.clear().refresh()
    for (const [id, node] of ready) {
      if (this.reaches(node)) this.add(node)
      else this.outside.set(id, node)
    }
    return this
  }

  /** Those of the ids that are messages. */
  messageNodes(ids: readonly string[]): Node[] {
    return ids.flatMap((id) => this.nodes.get(id) ?? []).filter((node) => node.message)
  }

  parentOf(node: Node): Node | undefined {
    return this.parents.get(node)
  }

  childrenOf(node: Node | undefined): readonly Node[] {
    return this.children.get(node) ?? NONE
  }

  /** The conversation goes on below it. A regenerated reply must not hide a question that it never heard of. */
  get lead(): Node | undefined {
    const { lastSaid, lastAgain } = this
    return lastAgain && (lastAgain.marks.knew ?? 0) >= (lastSaid?.n ?? 0) ? lastAgain : lastSaid
  }

  /** From the first node down to this one. */
  pathTo(node: Node | undefined): Node[] {
    const path: Node[] = []
    for (let at = node; at; at = this.parentOf(at)) path.push(at)
    return path.reverse()
  }

  /** The latest of the node and its descendants, leaving out the subtrees of those barred. */
  latestUnder(node: Node | undefined, barred: readonly string[] = []): Node | undefined {
    let latest = node
    const queue = [...this.childrenOf(node)]
    for (const next of queue) {
      if (barred.includes(next.record.id) || next.up.some((id) => barred.includes(id))) continue
      if (!latest || compareNodes(next, latest) > 0) latest = next
      for (const child of this.childrenOf(next)) queue.push(child)
    }
    return latest
  }

  /** The node, or if it has been removed, what is now in its parent's place. */
  survivorOf(node: Node | undefined): Node | undefined {
    const held = node && this.nodes.get(this.currentId(firstIdOf(node.record)))
    if (held || !node) return held
    relink(node, this.currentId)
    return this.ancestorOf(node)
  }

  /** The id of the user's message that the node goes on from, unless it is one itself. */
  questionAbove({ up, message }: Node): string | undefined {
    return message?.role === 'user' ? undefined : up.find((id) => this.nodes.get(id)?.message?.role === 'user')
  }

  /** The ids that a node names before the first that is still in the tree. */
  goneAbove({ up }: Node): string[] {
    const held = up.findIndex((id) => this.nodes.has(this.currentId(id)))
    return up.slice(0, held < 0 ? undefined : held)
  }

  /** Of a message that was written again, perhaps by two replicas, one record counts. */
  readonly currentId = (id: string): string => {
    const held = this.ledger.get(id)
    const current = this.ledger.find(held ? firstIdOf(held) : id)
    return current?.topic === this.threadId && current.type === MESSAGE ? current.id : id
  }

  /** Whether the node has the place here that it has in the whole thread. */
  private reaches(node: Node): boolean {
    const { top, ledger, nodes } = this
    if (node.record.id === top?.record.id || !(top || ledger.elided)) return true
    const isAway = (id: string) =>
      !nodes.has(id) && (this.isElided(id) || this.outside.has(id) || (!!top && !!ledger.get(id)))
    const parent = node.up.find((id) => nodes.has(id) || isAway(id))
    if (node.join.some(isAway)) return false
    return parent === undefined ? !top || !!this.ancestorOf(node) : nodes.has(parent)
  }

  private ancestorOf(node: Node): Node | undefined {
    for (const id of node.up) {
      const ancestor = this.nodes.get(id)
      if (ancestor) return ancestor
    }
    if (node.up.length < NAMED_ANCESTORS) return undefined
    // Every ancestor that it names is gone, so it follows the last earlier node that its branch had not left behind.
    const left = new Set(node.instead)
    let latest: Node | undefined
    for (const [other, parent] of this.parents) {
      const { id } = other.record
      if (parent && left.has(parent.record.id)) left.add(id)
      const fits = other.n < node.n && !left.has(id) && !other.up.some((one) => left.has(one))
      if (fits && !entryOf(other.record)?.anchor && (!latest || compareNodes(other, latest) > 0)) latest = other
    }
    return latest
  }

  private add(node: Node): void {
    this.version++
    this.time = Math.max(this.time, node.n)
    const anchor = entryOf(node.record)?.anchor
    const parent = anchor === undefined ? this.ancestorOf(node) : this.nodes.get(node.up[0] ?? '')
    this.nodes.set(node.record.id, node)
    this.parents.set(node, parent)
    if (anchor !== undefined) {
      for (const digest of [anchor.digest, anchor.sorted ?? []].flat()) pushTo(this.anchored, digest, node)
      return
    }
    if (!this.isPlain(node, parent)) {
      this.irregularChanges++
      for (const id of [...node.up, ...node.join, ...node.instead]) if (!this.nodes.has(id)) this.missed.add(id)
    }
    if (node.up.length >= NAMED_ANCESTORS && !node.up.some((id) => this.nodes.has(id)))
      this.orphanTime = Math.max(this.orphanTime, node.n)
    this.tip = node
    this.hasBranches ||= this.children.has(parent)
    pushTo(this.children, parent, node)
    if (node.message) pushTo(this.messages, node.message.id, node)
    const isLaterThan = (other: Node | undefined) => !other || compareNodes(node, other) > 0
    if (isLaterThan(this.latest)) this.latest = node
    if (node.message?.role !== 'user' && isLaterThan(this.lastModelStep)) this.lastModelStep = node
    const { ask, reply, again } = node.marks
    const beginsAgain = !!node.message && !!again && !this.regenerated.has(again)
    this.hasAsks ||= ask !== undefined
    if (beginsAgain) this.regenerated.add(again)
    if (beginsAgain && isLaterThan(this.lastAgain)) this.lastAgain = node
    if (node.message?.role === 'user' && isLaterThan(this.lastSaid)) this.lastSaid = node
    if (reply && isLaterThan(this.replies.get(reply))) this.replies.set(reply, node)
    if (reply && node.message && isLaterThan(this.lastStep)) this.lastStep = node
  }

  /** Whether the node goes on from the tip, and has no bearing on any other branch. */
  private isPlain({ up, join, instead, message }: Node, parent: Node | undefined): boolean {
    if (parent !== this.tip || join.length || (message && this.messages.has(message.id))) return false
    return up.every((id) => this.nodes.has(id)) && instead.every((id, index) => id === parent?.instead[index])
  }

  private clear(): this {
    for (const map of [this.nodes, this.messages, this.anchored, this.parents, this.children, this.missed]) map.clear()
    for (const map of [this.outside, this.replies, this.regenerated]) map.clear()
    this.hasAsks = false
    this.lastSaid = this.lastAgain = this.lastStep = undefined
    this.version++
    this.generation++
    this.irregularChanges++
    this.tip = undefined
    this.orphanTime = 0
    this.hasBranches = false
    this.latest = undefined
    this.lastModelStep = undefined
    this.read = []
    this.waiting = []
    return this
  }
}

/** Enough to reach from a reply's follow-up back to the journal entry before it, which no message's erasure removes. */
export const NAMED_ANCESTORS = 3
