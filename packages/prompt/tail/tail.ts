import {
  asError,
  Emitter,
  FactweaveError,
  fail,
  orderOf,
  quote,
  type Replica,
  type Unsubscribe,
  type WaitOptions,
  within,
} from '../../core/index.js'
import type { Branch } from '../conversation/branch.js'
import { type Cut, cutOf } from '../conversation/cut.js'
import { compareNodes, type Node, nodeOf } from '../conversation/nodes.js'
import { crossingOf, heldNodes, topAbove } from '../conversation/top.js'
import { storedTranscript } from '../conversation/transcript.js'
import { Tree } from '../conversation/tree.js'
import { fetchListings } from '../list/pages.js'
import { JOURNAL, MESSAGE, SUMMARY } from '../messages/record-types.js'
import { changesOf, openTailsOf } from './changes.js'
import { fetchUnder, fetchUnlessLost, journalsOf, needsEarlier, summariesIn } from './needs.js'
import { isUnsent, Pager } from './pager.js'

/** Messages. With their journal entries they are up to twice as many nodes. */
export const PAGE = 50
const NODES = [MESSAGE, JOURNAL]

const isNotLoaded = (error: unknown): boolean => error instanceof FactweaveError && error.code === 'not_loaded'

/** False if it took a server, and none was in reach. */
export const unlessOffline = (work: Promise<unknown>): Promise<boolean> =>
  work.then(
    () => true,
    (error) => (isNotLoaded(error) ? false : Promise.reject(error)),
  )

export const failOffline = (threadId: string, what: string): never =>
  fail(
    'not_loaded',
    `${what} ${quote(threadId)} is not on this device, and could not be fetched. Ask again once it is online.`,
  )

/** Chooses how much of a thread a handle's tree holds, and fetches that. */
export class Tail {
  readonly threadId: string
  private readonly replica: Replica
  private readonly branch: Branch
  private readonly tree: Tree
  private readonly moves: Emitter<void>
  /** How things stood when the server last vouched for the tree. */
  private checked: { elisions: number; deletions: number; size: number } | undefined
  private crossing: { version: string; isCrossed: boolean } | undefined
  private hasHandle = false
  private queue: Promise<unknown> = Promise.resolve()

  constructor(replica: Replica, branch: Branch) {
    this.replica = replica
    this.branch = branch
    this.tree = branch.tree
    this.threadId = branch.tree.threadId
    this.moves = new Emitter(replica.ledger.report)
  }

  /** Whether the server may know something that would change a turn. */
  get isStale(): boolean {
    const { checked, tree } = this
    const now = changesOf(tree.ledger)
    if (checked?.elisions !== now.elisions) return true
    return (!!tree.cut && checked.deletions !== now.deletions) || this.hasStrays
  }

  /** Whether a record has come that belongs before the cut, or reaches back past it. */
  private get hasStrays(): boolean {
    const { checked } = this
    const tree = this.tree.refresh()
    const { cut, cutNode, ledger } = tree
    if (!cut) return false
    const hasBelow = (type: string, floor: number) => {
      const records = ledger.records(type, tree.threadId)
      for (let at = records.length - 1, record = records[at]; checked && record && record.arrival >= checked.size; ) {
        if (orderOf(record) < floor) return true
        record = records[--at]
      }
      return false
    }
    if (NODES.some((type) => hasBelow(type, cut.floor)) || hasBelow(SUMMARY, cut.since)) return true
    const version = `${tree.irregularChanges} ${tree.outside.size}`
    if (this.crossing?.version !== version)
      this.crossing = { version, isCrossed: !cutNode || crossingOf(tree, cutNode) !== undefined }
    return this.crossing.isCrossed
  }

  /** For a thread of which the server is known to have nothing more. */
  takeAsWhole(): void {
    this.branch.isBlind = false
    this.checked = this.now()
  }

  /** From now on, it keeps up with the server by itself. */
  open(): void {
    this.hasHandle = true
    openTailsOf(this.replica).add(this)
  }

  subscribe(listener: () => void): Unsubscribe {
    const { ledger } = this.replica
    const stops = [
      this.moves.subscribe(listener),
      openTailsOf(this.replica).follow(this),
      ledger.subscribe(({ commits }) => {
        const isOurs = commits.some(({ records }) => records.some(({ topic }) => topic === this.tree.threadId))
        if (isOurs && this.hasStrays) this.refresh()
      }),
    ]
    return () => {
      for (const stop of stops) stop()
    }
  }

  /** It never rejects. A thread that was unloaded stays so until it is used. */
  async refresh(): Promise<void> {
    const { link, ledger } = this.replica
    try {
      if (!this.branch.isUnloaded) await this.fill({})
    } catch (cause) {
      if (!link.isClosed) ledger.report(asError(cause, 'not_loaded', 'A thread could not be brought up to date'))
    }
  }

  /** Fetches the last page, the thread's info, and all that a turn needs. False if no server was in reach. */
  async fill(options: WaitOptions): Promise<boolean> {
    const { replica, branch, threadId } = this
    const results = await Promise.all([
      !this.isStale || unlessOffline(fetchListings(replica, [threadId], options)),
      this.load(options).then(
        (isOnline) => isOnline && unlessOffline(fetchUnder(replica, journalsOf(branch), options)),
      ),
    ])
    return results.every(Boolean)
  }

  /** Fetches the messages and entries that a turn needs, or else all. With no server in reach it makes do, and gives false. */
  load(options: WaitOptions, isWhole = false): Promise<boolean> {
    const load = async () => {
      const { top, cut } = this.tree
      if (!this.isStale && !(isWhole ? top || cut : needsEarlier(this.branch))) return true
      const isOnline = await unlessOffline(this.fetch(options, isWhole))
      if (!isOnline) this.useHeld(isWhole)
      return isOnline
    }
    return this.inTurn(load, options)
  }

  /** Shows `count` more messages, or as many as there are. With no server in reach, it takes any that are held. */
  loadEarlier(count: number, options: WaitOptions): Promise<void> {
    const { tree } = this
    const load = async () => {
      if (this.branch.isUnloaded) return this.fetch(options, false)
      const start = tree.top
      if (!start) return
      const nodes = new Pager(this.replica, tree.threadId, NODES, options, start.n)
      for (let size = count * 2 + 2; ; size *= 2) {
        const isOnline = await unlessOffline(nodes.next(size, false))
        // What it started from may have been erased or unloaded meanwhile.
        const from = this.branch.isUnloaded ? undefined : tree.top
        if (!from) return
        const { top, isShort } = topAbove(tree, from, count)
        if (!isOnline && top === from) failOffline(tree.threadId, 'The earlier part of the thread')
        if (!isOnline || nodes.isDone || (top && !isShort && top.n >= nodes.reached))
          return void tree.startAt(isShort && isOnline ? undefined : top, tree.cut)
      }
    }
    return this.inTurn(load, options)
  }

  /** Goes by what is held. It starts as early as that allows, in the latest stretch in which a turn can be taken. */
  useHeld(isWhole = false): void {
    const { tree, branch } = this
    const isOpen = branch.time !== undefined || (this.hasHandle && !branch.isBlind)
    if (isOpen && (branch.isUnloaded || (!isWhole && !needsEarlier(branch) && !this.hasStrays))) return
    const startAbove = (node: Node) => tree.startAt(topAbove(tree, node, Infinity).top, undefined)
    const cuts = this.cutsUpTo(Infinity)
    const nodes = isOpen ? [tree.top] : cuts.map((cut) => this.nodeAt(cut))
    const start = nodes.find((node) => node)
    branch.isBlind = false
    if (start) startAbove(start)
    else if (!isOpen) {
      const last = this.lastBeyondRoot(cuts)
      branch.isBlind = last === null
      if (last) startAbove(last)
    }
    this.checked = undefined
    const { top } = tree
    if (!top) return void tree.startAt(undefined, undefined)
    // The earliest cut leaves the least to trust.
    const cut = cuts.reverse().find((one) => tree.nodes.has(tree.currentId(one.node)) && this.suffices(top, one))
    tree.startAt(top, cut)
  }

  /**
   * The latest node, unless the thread is to be read from its root. Null if nothing was loaded: copies reach every
   * device, and the first messages may be held only for a summary.
   */
  private lastBeyondRoot(cuts: readonly Cut[]): Node | null | undefined {
    const tree = this.tree.startAt(undefined, undefined)
    const kept = new Set(cuts.flatMap((cut) => cut.kept))
    const isLoaded = ({ record }: Node) => !tree.ledger.elided || !(record.fields.was || kept.has(record.id))
    if ([...tree.nodes.values()].some(isLoaded)) return undefined
    return heldNodes(tree).filter(isLoaded).sort(compareNodes).pop() ?? null
  }

  private suffices(top: Node | undefined, cut: Cut): boolean {
    this.tree.startAt(top, cut)
    return !needsEarlier(this.branch)
  }

  private async fetch(options: WaitOptions, isWhole: boolean): Promise<void> {
    const { replica, tree } = this
    const { ledger } = replica
    const nodes = new Pager(replica, tree.threadId, NODES, options)
    const summaries = new Pager(replica, tree.threadId, [SUMMARY], options)
    let checked = this.now()
    await Promise.all([nodes.next(PAGE * 2 + 2), summaries.next(1)])
    // The first answer waits for the catch-up, and is later than it.
    if (!this.checked) checked = { ...checked, elisions: this.now().elisions, size: ledger.cursor().start }
    this.checked = undefined
    this.branch.isBlind = false
    const isHeld = !ledger.elided || (nodes.isDone && summaries.isDone)
    if (isWhole || isHeld || !(await this.fetchFromCut(nodes, summaries, options))) {
      await Promise.all([nodes.fetchAll(), summaries.fetchAll()])
      tree.startAt(undefined, undefined)
      // A node may name one that is of no thread, or that was removed unbeknown to this device.
      await fetchUnlessLost(
        replica,
        [...tree.outside.values()].flatMap(({ up, join }) => [...up, ...join]),
        options,
      )
    }
    this.checked = checked
  }

  /** Tries ever earlier cuts. Each is at least twice as far back, so that there are few tries. */
  private async fetchFromCut(nodes: Pager, summaries: Pager, options: WaitOptions): Promise<boolean> {
    const { replica, tree, branch } = this
    const latest = heldNodes(tree).reduce((most, { n }) => Math.max(most, n), 0)
    // An open handle keeps to its branch, so its head must be in the tail.
    let highest = branch.time ?? Infinity
    for (let count = 2; ; ) {
      const [cut] = this.cutsUpTo(highest)
      if (!cut) {
        if (summaries.isDone || highest < 1) return false
        await summaries.next(count)
        count *= 2
        continue
      }
      highest = Math.min(cut.floor - 1, 2 * cut.floor - latest)
      const results = await Promise.all([
        nodes.fetchFrom(cut.floor, cut.below, nodes.reached - cut.floor + 2),
        summaries.fetchFrom(cut.since, cut.older, 1),
        fetchUnlessLost(replica, cut.kept, options),
      ])
      if (!results.every(Boolean) || !this.startAt(cut, nodes)) continue
      await fetchUnlessLost(replica, summariesIn(storedTranscript(branch)), options)
      if (!needsEarlier(branch)) return true
    }
  }

  /** Has the tree take the cut, if all that follows it goes on from it. A tree that shows more goes on doing so. */
  private startAt(cut: Cut, nodes: Pager): boolean {
    const { tree, branch } = this
    const node = this.nodeAt(cut)
    if (!node || crossingOf(new Tree(tree.ledger, tree.threadId).startAt(node, cut), node) !== undefined) return false
    if (branch.time !== undefined && !branch.isUnloaded && tree.nodes.has(node.record.id)) tree.startAt(tree.top, cut)
    else {
      const { top } = topAbove(tree, node, PAGE + 1 - tree.startAt(node, cut).messages.size)
      if (top ? top.n >= nodes.reached : nodes.isDone) tree.startAt(top, cut)
    }
    return true
  }

  /** The cuts of the summaries that are held, the latest first. */
  private cutsUpTo(highest: number): Cut[] {
    const cuts = this.tree.ledger.records(SUMMARY, this.tree.threadId).flatMap((record) => cutOf(record) ?? [])
    return cuts.filter(({ floor }) => floor <= highest).sort((a, b) => b.floor - a.floor || b.covered - a.covered)
  }

  private nodeAt(cut: Cut): Node | undefined {
    const record = this.tree.ledger.find(cut.node)
    const node = record?.topic === this.tree.threadId ? nodeOf(record) : undefined
    return node?.message && node.n === cut.floor ? node : undefined
  }

  /** The server cannot vouch for what a deletion that it has yet to hear of has left. */
  private now() {
    const { replica } = this
    const { ledger } = replica
    const { elisions, deletions } = changesOf(ledger)
    const isAhead = ['erase', 'prune'].some((type) => ledger.records(type).some((one) => isUnsent(replica, one)))
    return { elisions, deletions: isAhead ? -1 : deletions, size: ledger.cursor().start }
  }

  /** One load at a time. */
  private inTurn<T>(load: () => Promise<T>, options: WaitOptions): Promise<T> {
    const { version } = this.tree
    const done = this.queue.then(load).finally(() => this.tree.refresh().version !== version && this.moves.emit())
    this.queue = done.catch(() => {})
    return within('history from the server', done, options)
  }
}
