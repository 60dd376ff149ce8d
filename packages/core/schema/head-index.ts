import type { StoredRecord } from '../format/record.js'
import type { Rule } from './declaration.js'
import { KEPT_LIMIT, type Split, shadows } from './replacement.js'

const FANOUT = 8

/**
 * The greatest of each over a node's heads, so a least is negated. `due` is the earliest `saidAt` that can replace a head.
 * The last four say which claims need not name it, as they replace its shadow. A node with no heads has none.
 */
type Bounds = [
  negFrom: number,
  to: number,
  negDue: number,
  due: number,
  negRank: number,
  rank: number,
  shadowFrom: number,
  negShadowTo: number,
  shadowDue: number,
  shadowRank: number,
]

interface Node {
  parent?: Node
  children?: Node[]
  /** The first head below, in the tree's order. */
  head: StoredRecord
  bounds?: Bounds | undefined
  /** The head below that a claim would name first among those that it keeps. */
  latest?: Leaf | undefined
}

interface Leaf extends Node {
  /** Its place in the cell. */
  readonly order: number
  /** Heads that replace it within their windows, and the one of them that last shadowed it. */
  readonly namers: Set<Leaf>
  shadow?: Leaf | undefined
}

const inTreeOrder = (a: StoredRecord, b: StoredRecord) =>
  a.rank - b.rank || a.validFrom - b.validFrom || a.saidAt - b.saidAt
const latestFirst = (a: Leaf | undefined, b: Leaf | undefined) =>
  a && b ? b.head.saidAt - a.head.saidAt || a.order - b.order : +!a - +!b

/**
 * The heads of a crowded cell during one commit, in a B-tree by rank and time. It splits them as `splitHeads` does, at
 * the cost of those that a claim names and not of all.
 */
export class HeadIndex {
  private readonly rule: Rule
  private readonly now: number
  private readonly leaves = new Map<string, Leaf>()
  private root: Node
  private count = 0

  constructor(heads: readonly StoredRecord[], rule: Rule, now: number) {
    this.rule = rule
    this.now = now
    this.root = { head: heads[0] as StoredRecord, children: [] }
    for (const leaf of heads.map((head) => this.insert(head))) this.link(leaf)
  }

  /** Takes in a staged claim. */
  add(claim: StoredRecord): void {
    for (const old of claim.hasWindow ? [] : this.named(claim)) {
      this.leaves.delete(old.head.id)
      for (const shadowed of this.named(old.head)) {
        if (shadowed.namers.delete(old) && shadowed.shadow === old) this.measure(shadowed, undefined)
      }
      old.bounds = old.latest = undefined
      this.refresh(old.parent)
    }
    this.link(this.insert(claim))
  }

  /** `step` is called for each node looked at. */
  split(claim: StoredRecord, force: boolean | undefined, step: () => void): Split {
    const { validFrom, validTo } = claim
    const said = force ? Infinity : (claim.fields.said ?? Infinity)
    const rank = this.rule.ranked ? claim.rank : Infinity
    const overlaps = (bounds: Bounds) => -bounds[0] < validTo && validFrom < bounds[1]
    const mayReplace = (bounds: Bounds) => overlaps(bounds) && -bounds[2] <= said && -bounds[4] <= rank
    const skipsShadowed = claim.hasWindow && this.rule.winner
    const isShadowed = (bounds: Bounds) =>
      skipsShadowed && bounds[6] <= validFrom && validTo <= -bounds[7] && bounds[8] <= said && bounds[9] <= rank
    /** Goes into the nodes that pass, and stops at the first leaf that `found` accepts. */
    const search = (
      node: Node,
      passes: (bounds: Bounds, node: Node) => unknown,
      found: (leaf: Leaf) => unknown,
    ): boolean => {
      step()
      if (!node.bounds || !passes(node.bounds, node)) return false
      if (!node.children) return !!found(node as Leaf)
      return [...node.children]
        .sort((a, b) => latestFirst(a.latest, b.latest))
        .some((child) => search(child, passes, found))
    }
    const findShadow = (old: Leaf) => {
      const [from, to] = [Math.max(old.head.validFrom, validFrom), Math.min(old.head.validTo, validTo)]
      const covers = (bounds: Bounds) => mayReplace(bounds) && -bounds[0] <= from && to <= bounds[1]
      const take = (leaf: Leaf) =>
        old.namers.has(leaf) && shadows(leaf.head, old.head, claim) && this.measure(old, leaf)
      return (old.namers.size > FANOUT ? [this.root] : [...old.namers]).some((node) => search(node, covers, take))
    }

    const replaced: Leaf[] = []
    search(
      this.root,
      (bounds) => mayReplace(bounds) && !isShadowed(bounds),
      (leaf) => void ((skipsShadowed && findShadow(leaf)) || replaced.push(leaf)),
    )
    let kept: Leaf[] = []
    search(
      this.root,
      (bounds, { latest }) =>
        overlaps(bounds) && (bounds[3] > said || bounds[5] > rank) && latestFirst(latest, kept[KEPT_LIMIT - 1]) < 0,
      (leaf) => {
        kept = [...kept, leaf].sort(latestFirst).slice(0, KEPT_LIMIT)
      },
    )
    return {
      replaced: replaced.sort((a, b) => a.order - b.order).map(({ head }) => head),
      kept: kept.map(({ head }) => head),
    }
  }

  private named(claim: StoredRecord): Leaf[] {
    return claim.replaces.flatMap((id) => this.leaves.get(id) ?? [])
  }

  private link(leaf: Leaf): void {
    for (const old of this.named(leaf.head)) old.namers.add(leaf)
  }

  private insert(head: StoredRecord): Leaf {
    const leaf: Leaf = { head, order: this.count++, namers: new Set() }
    this.leaves.set(head.id, leaf)
    if (this.rule.winner || head.op !== 'retract') leaf.latest = leaf
    const placeIn = (nodes: Node[]) => nodes.filter((node) => !(inTreeOrder(node.head, head) > 0)).length
    let parent = this.root
    while (parent.children?.[0]?.children) parent = parent.children[Math.max(0, placeIn(parent.children) - 1)] as Node
    this.adopt(parent, placeIn(parent.children as Node[]), leaf)
    this.measure(leaf, undefined)
    return leaf
  }

  private adopt(parent: Node, place: number, child: Node): void {
    const children = parent.children as Node[]
    children.splice(place, 0, child)
    child.parent = parent
    if (children.length <= FANOUT) return
    const half: Node = { head: child.head, children: children.splice(FANOUT / 2) }
    for (const moved of half.children as Node[]) moved.parent = half
    this.refresh(half)
    if (!parent.parent) this.root = parent.parent = { head: parent.head, children: [parent] }
    this.refresh(parent)
    this.adopt(parent.parent, (parent.parent.children as Node[]).indexOf(parent) + 1, half)
  }

  private measure(leaf: Leaf, shadow: Leaf | undefined): true {
    const dueOf = ({ saidAt }: StoredRecord) => (saidAt > this.now ? -Infinity : saidAt)
    const { validFrom, validTo, rank } = leaf.head
    const [due, over] = [dueOf(leaf.head), shadow?.head]
    const from = !over ? Infinity : over.validFrom > validFrom ? over.validFrom : -Infinity
    const to = over && over.validTo < validTo ? over.validTo : Infinity
    leaf.shadow = shadow
    leaf.bounds = [-validFrom, validTo, -due, due, -rank, rank, from, -to, over ? dueOf(over) : 0, over?.rank ?? 0]
    this.refresh(leaf.parent)
    return true
  }

  private refresh(start: Node | undefined): void {
    for (let node = start; node?.children; node = node.parent) {
      node.head = (node.children[0] as Node).head
      node.bounds = node.latest = undefined
      for (const { bounds, latest } of node.children) {
        if (!bounds) continue
        const all: Bounds = node.bounds ?? [...bounds]
        for (let at = 0; at < all.length; at++) all[at] = Math.max(all[at] as number, bounds[at] as number)
        node.bounds = all
        if (latestFirst(latest, node.latest) < 0) node.latest = latest
      }
    }
  }
}
