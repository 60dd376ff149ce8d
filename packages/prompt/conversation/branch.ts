import { fail, firstIdOf, quote } from '../../core/index.js'
import { type Message, partsOf } from '../messages/message.js'
import { lateMessages } from './late-messages.js'
import { compareNodes, type Links, type Node, nodeOf } from './nodes.js'
import { Path, type Stop } from './path.js'
import { erasuresOf } from './question.js'
import { commonHead, follows, takesIn } from './rejoin.js'
import { callsOf, openCalls } from './tool-pairs.js'
import { topAbove } from './top.js'
import { NAMED_ANCESTORS, type Tree } from './tree.js'

/** Where a node is to go. Without `instead`, it leaves behind what its parent does. */
export interface Place {
  readonly parent: Node | undefined
  readonly join: readonly string[]
  readonly instead?: readonly string[] | undefined
}

/** Where a handle is in its thread. It follows its branch, and moves to the one that all devices show if that holds all of it. */
export class Branch {
  readonly tree: Tree
  /** Set while nothing is known of the thread, not even that it is empty. */
  isBlind = false
  /** Set while it answers under this lease. It then keeps to that reply. */
  lease: string | undefined
  /** The tree's lead when it last looked. */
  private followed: string | undefined
  private head: Node | undefined
  /** Set by a step back, until the next node is written: what that node leaves behind, and the joined messages it keeps. */
  private fork: { leaving: readonly string[]; keeping: readonly string[] } | undefined
  /** The end of the request that the model is answering. */
  private asked: Node | undefined
  private staged: Node | undefined
  /** The last node that this handle wrote, unless it was told to move since. */
  private wrote: Node | undefined
  /** This handle's last request, and whether it failed to go on from the one before. */
  private request: { readonly node: Node; readonly isReordered: boolean } | undefined
  /** Set while its head, or what was before a head that is gone, is elided. It then keeps its place, and shows nothing. */
  private isAway = false
  private path: Path
  private cached: { version: number; head: Node | undefined; path: Path; late: readonly Node[] } | undefined
  /** The tree's `irregularChanges` when the path last ended at its tip with nothing late. Nothing is late until the next. */
  private settled: number | undefined

  constructor(tree: Tree) {
    this.tree = tree
    this.path = new Path(tree)
  }

  /** The Lamport time of its head, once it has been read. */
  get time(): number | undefined {
    return this.head?.n
  }

  get isUnloaded(): boolean {
    this.advance()
    return this.isAway
  }

  /** Where its next node would go, after a step back. */
  get place(): Place {
    return { parent: this.advance(), join: this.fork?.keeping ?? [], instead: this.fork?.leaving }
  }

  beginReply(lease: string, { parent, join, instead }: Place): void {
    this.advance()
    this.moveTo(parent, instead && { leaving: instead, keeping: join })
    this.lease = lease
  }

  endReply(lease: string): void {
    if (this.lease !== lease) return
    this.advance()
    this.lease = this.fork = this.asked = this.wrote = undefined
    this.cached = undefined
  }

  /** The path, and the messages that will join it at the next node. The same object until either may have changed. */
  read(): { readonly path: Path; readonly late: readonly Node[] } {
    const { tree } = this
    const head = this.advance()
    if (this.cached?.version !== tree.version || this.cached.head !== head) {
      this.path = this.path.to(head)
      this.cached = { version: tree.version, head, path: this.path, late: this.isAway ? [] : this.findLate() }
    }
    return this.cached
  }

  /** The links of a new message, or of a journal entry. */
  linksFor(message?: Message, place?: Place): Links {
    const head = this.advance()
    const { tree, fork } = this
    if (this.isAway) this.failUnloaded('The end of this branch')
    const isAnswer = !!message && message.role !== 'user'
    const parent = place ? place.parent : isAnswer ? this.placeOfAnswer(message, head) : head
    const up: string[] = []
    for (let at = parent; at && up.length < NAMED_ANCESTORS; at = tree.parentOf(at)) up.push(at.record.id)
    if (tree.top && up[up.length - 1] === tree.top.record.id)
      up.push(...tree.top.up.slice(0, NAMED_ANCESTORS - up.length))
    // Each step of a reply names its question, so that it keeps its place if the steps before it are erased.
    const question = message?.role !== 'user' && parent && tree.questionAbove(parent)
    if (question && !up.includes(question)) up.push(question)
    if (place) return { n: tree.time + 1, up, join: place.join, instead: place.instead ?? parent?.instead ?? [] }
    // A question that was refused or pruned may be written again, and its answer must then follow it.
    if (isAnswer && this.asked) up.splice(Number(parent === this.asked), 0, ...tree.goneAbove(this.asked))
    // An assistant's message that goes on from no request or call comes after all that the handle shows.
    const isUnasked = message?.role === 'assistant' && !this.asked && parent?.message?.role === 'assistant'
    const joinsLate = tree.hasBranches && (!isAnswer || (isUnasked && parent !== this.wrote))
    const join = joinsLate ? this.read().late.map((node) => node.record.id) : (fork?.keeping ?? [])
    // Descendants repeat what a fork left behind, so that erasing the fork's first message does not bring it back.
    return { n: tree.time + 1, up, join, instead: fork?.leaving ?? parent?.instead ?? [] }
  }

  /** Call with each node that this handle stages. The handle moves there once it lands, before any subscriber reads. */
  expect(node: Node): void {
    this.staged = node
  }

  /**
   * Call with the entry of each request that is given out. True if another device's order has won since this
   * handle's last request, so that this one goes on from a request which never held that one's messages.
   */
  expectAnswerTo(entry: Node): boolean {
    const { tree, request } = this
    this.asked = entry
    if (request?.node === entry) return request.isReordered
    const last = request && tree.nodes.get(request.node.record.id)
    let before = tree.parentOf(entry)
    while (before?.message) before = tree.parentOf(before)
    const isReordered = !!last && !follows(tree, entry, last) && !(before && takesIn(tree, before, last))
    this.request = { node: entry, isReordered }
    return isReordered
  }

  /** Returns a function that undoes the step. */
  stepBackBefore(node: Node): () => void {
    const { path, late } = this.read()
    const { tree, head, fork, asked, wrote, request } = this
    const all = [...path.stops, ...late.map((one) => ({ node: one, joined: true }))]
    const index = all.findIndex((stop) => stop.node === node)
    const before = all.slice(0, index)
    const keeping: string[] = []
    while (before[before.length - 1]?.joined) keeping.unshift((before.pop() as Stop).node.record.id)
    const parent = before[before.length - 1]?.node
    const kept = new Set([...before.map((stop) => stop.node.record.id), ...keeping])
    const left = all.slice(index).map((stop) => stop.node)
    const leftSet = new Set(left)
    const roots = left.filter((one) => !leftSet.has(tree.parentOf(one) as Node))
    const leaving = [...tree.childrenOf(parent), ...roots].map((one) => one.record.id).filter((id) => !kept.has(id))
    this.moveTo(parent, { leaving: [...new Set(leaving)], keeping })
    return () => {
      this.put(head, fork, asked)
      this.wrote = wrote
      this.request = request
    }
  }

  checkout(messageId: string): void {
    this.moveTo(this.find(messageId), undefined)
  }

  /** The message on this branch, or else on any. */
  find(messageId: string): Node {
    const nodes = this.tree.refresh().messages.get(messageId)
    const { top } = this.tree
    if (nodes ? nodes.some(({ record }) => record === top?.record) : top || this.isUnloaded)
      this.failUnloaded(`The message ${quote(String(messageId))}`)
    if (!nodes) fail('not_found', `This thread has no message ${quote(String(messageId))}.`)
    return nodes.find((node) => this.holds(node)) ?? (nodes[0] as Node)
  }

  holds(node: Node): boolean {
    const { path, late } = this.read()
    return late.includes(node) || path.stops.some((stop) => stop.node === node)
  }

  /** The messages that follow the same message as this one does. */
  siblingsOf(node: Node): Node[] {
    const { tree } = this
    let parent = tree.parentOf(node)
    while (parent && !parent.message) parent = tree.parentOf(parent)
    const queue = [...tree.childrenOf(parent)]
    for (const next of queue) if (!next.message) queue.push(...tree.childrenOf(next))
    return queue.filter((next) => next.message?.role === node.message?.role).sort(compareNodes)
  }

  failUnloaded(what: string): never {
    const thread = quote(this.tree.threadId)
    return fail(
      'not_loaded',
      `${what} is not in the loaded part of the thread ${thread}. Await thread.loadEarlier() first.`,
    )
  }

  /** An answer follows its request or its call, though another device's user has spoken since. That message is then late. */
  private placeOfAnswer(answer: Message, head: Node | undefined): Node | undefined {
    const { tree } = this
    const results = partsOf(answer).flatMap((part) => (part.type === 'tool-result' ? part.id : []))
    const asked = tree.survivorOf(this.asked)
    if (!results.length && !asked) return head
    const isQuestion = (node: Node) =>
      results.length ? node.message && callsOf(node.message).some(({ id }) => results.includes(id)) : node === asked
    // The handle may have moved to another device's branch while the model or the tool was at work.
    const own = asked ?? tree.survivorOf(this.wrote)
    let place = own && !follows(tree, head, own) ? tree.latestUnder(own) : head
    for (let at = place; at; at = tree.parentOf(at)) {
      if (isQuestion(at)) return place
      if (at.message?.role === 'user') place = tree.parentOf(at)
      // Another device has answered it, and the conversation has gone on from there.
      else if (at.message?.role === 'assistant' && !results.length && tree.parentOf(at) === asked) return head
    }
    return head
  }

  private moveTo(head: Node | undefined, fork: Branch['fork']): void {
    this.put(head, fork, undefined)
    this.wrote = undefined
    this.request = undefined
  }

  private put(head: Node | undefined, fork: Branch['fork'], asked: Node | undefined): void {
    this.head = head
    this.fork = fork
    this.asked = asked
    this.staged = undefined
    this.cached = undefined
  }

  private advance(): Node | undefined {
    const tree = this.tree.refresh()
    const { staged } = this
    if (staged && tree.nodes.get(staged.record.id) === staged) {
      this.put(staged, undefined, staged.message ? undefined : staged)
      this.wrote = staged
    }
    this.isAway = this.isBlind || ((!!tree.top || tree.ledger.elided > 0) && !this.keepHead())
    if (this.isAway) return undefined
    this.followLead()
    let from = tree.survivorOf(this.head)
    // With its head removed it keeps to what is left of its fork. Only if nothing is, does it take the branch that it left.
    if (!this.fork && from !== this.head) from = tree.latestUnder(from, this.head?.instead)
    // After a step back it stays put, so that the next node is the sibling that was asked for.
    this.head = this.fork ? from : tree.latestUnder(from)
    const isNews = this.cached?.version !== tree.version
    // A tool loop ends where it began, as its thinking is bound to this branch.
    const isInLoop =
      this.head === this.wrote && this.wrote?.message?.role === 'tool' && this.wrote.marks.ask === undefined
    if (isNews && !this.fork && !isInLoop) this.head = commonHead(tree, this.head)
    return this.head
  }

  /** A question that is asked, or a reply that is regenerated, on another branch brings every handle there. */
  private followLead(): void {
    const { tree, head } = this
    const { lead } = tree
    if (!lead || !tree.hasAsks || this.lease || this.followed === firstIdOf(lead.record)) return
    this.followed = firstIdOf(lead.record)
    if ((lead.marks.ask === undefined && !lead.marks.again) || follows(tree, head, lead)) return
    this.head = lead
    this.fork = undefined
  }

  /** Where what came before the head has been unloaded, the tree starts at what is left. False if nothing is. */
  private keepHead(): boolean {
    const { tree, head } = this
    if (!head || tree.nodes.get(head.record.id) === head) return true
    const ids = [head.record.id, ...head.up].map(tree.currentId)
    const id = ids.find((one) => tree.ledger.get(one) || tree.isElided(one))
    const record = id === undefined ? undefined : tree.ledger.get(id)
    const node = record && nodeOf(record)
    if (node) {
      if (!tree.nodes.has(record.id)) tree.startAt(topAbove(tree, node, Number.POSITIVE_INFINITY).top, tree.cut)
      // One that was unloaded comes back as another object.
      if (record.id === head.record.id) this.head = node
      if (record.id === this.wrote?.record.id) this.wrote = node
      return tree.nodes.has(record.id)
    }
    if (id === undefined && (!tree.top || tree.survivorOf(head))) return true
    const isErasedWhole = erasuresOf(tree).some(({ arrival }) => arrival > head.record.arrival)
    if (isErasedWhole) tree.startAt(undefined, undefined)
    return isErasedWhole
  }

  private findLate(): Node[] {
    const { tree, path, fork } = this
    const isAtTip = !fork && this.head === tree.tip
    if (isAtTip && this.settled === tree.irregularChanges) return []
    const kept = tree.messageNodes(fork?.keeping ?? [])
    const late = kept.concat(lateMessages(tree, path.stops.map(({ node }) => node).concat(kept), fork?.leaving ?? []))
    // An open call only holds late messages back.
    if (isAtTip && !late.length && !openCalls(path.messages).calls.length) this.settled = tree.irregularChanges
    return late
  }
}
