import { pushTo } from '../../base/groups.js'
import { compareText } from '../../base/json.js'
import { compareIds, type StoredRecord } from '../../format/record.js'
import {
  AFTER,
  BEFORE,
  endOf,
  goneOf,
  INSTEAD,
  type LineValue,
  lineOf,
  type Place,
  ROOT,
  type Side,
} from './line-format.js'

export interface Line extends LineValue {
  /** More than one where devices wrote the same line in the same place. */
  readonly claims: StoredRecord[]
}

/** The original lines that this one is a version of. Two lines share one only if they were written concurrently. */
export const lineageOf = (line: LineValue): readonly string[] => line.of ?? [line.at[0]]

/**
 * The order of a text's lines, after Weidner and Kleppmann's Fugue: each line hangs before or after
 * another, and a subtree stays in one piece, so concurrent insertions do not interleave. A third side holds
 * what replaced a line. It reads unreplaced claims only, so pruning history cannot move a line.
 * A line of two first versions of a text hangs from a line of each, and waits for both.
 */
export class LineTree {
  lines: Line[] = []
  ends: StoredRecord[] = []
  private readonly places = new Map<string, Place[]>()
  private readonly children = new Map<string, string[]>()
  /** The next place in reading order, deleted or not. */
  private readonly next = new Map<string, string>()
  /** The reverse of `next`, made once a rewrite is followed. */
  private previous: Map<string, string> | undefined

  constructor(heads: readonly StoredRecord[]) {
    const live = new Map<string, Line>()
    for (const claim of [...heads].sort(compareIds)) {
      const line = lineOf(claim)
      for (const place of line ? [line.at] : goneOf(claim)) this.add(place)
      if (!line) {
        if (endOf(claim) !== undefined) this.ends.push(claim)
      } else if (!live.get(line.at[0])?.claims.push(claim)) live.set(line.at[0], { ...line, claims: [claim] })
    }
    for (const siblings of this.children.values()) siblings.sort(compareText)
    let previous = ROOT
    for (const id of this.walk()) {
      this.next.set(previous, id)
      previous = id
      const line = live.get(id)
      if (line) this.lines.push(line)
    }
  }

  /** Everywhere that a line hangs. Whatever replaces its claims must keep all of these. */
  placesOf({ at }: Line): readonly Place[] {
    return this.places.get(at[0]) ?? []
  }

  /** Where a line must hang to come straight after this place. */
  anchorAfter(id: string): readonly [parent: string, side: Side] {
    const next = this.next.get(id)
    const isCovered = this.children.has(INSTEAD + id) || this.children.has(AFTER + id)
    return isCovered && next !== undefined ? [next, BEFORE] : [id, AFTER]
  }

  /** Where a line must hang to take this place. A place that was replaced can be live again, through a twin. */
  anchorInstead(id: string): readonly [parent: string, side: Side] {
    return this.children.has(INSTEAD + id) ? this.anchorAfter(id) : [id, INSTEAD]
  }

  get isEmpty(): boolean {
    return !this.places.size
  }

  /** Whether a place has this id, or hangs from it. */
  mentions(id: string): boolean {
    return this.places.has(id) || [BEFORE, INSTEAD, AFTER].some((side) => this.children.has(side + id))
  }

  /** Lines that are concurrent versions of one line. */
  contested(): Line[] {
    const versions = new Map<string, Line[]>()
    for (const line of this.lines) for (const origin of new Set(lineageOf(line))) pushTo(versions, origin, line)
    return this.lines.filter((line) => lineageOf(line).some((origin) => (versions.get(origin)?.length ?? 0) > 1))
  }

  /**
   * Takes in the claims of a rewrite of this very tree, at the cost of the lines that show and not of all places.
   * False, and the tree spoilt, if only a walk can tell where a line goes.
   */
  follow(claims: readonly StoredRecord[]): boolean {
    const replaced = new Set(claims.flatMap((claim) => claim.replaces))
    const added = new Map<number, Line[]>()
    this.ends = this.ends.filter(({ id }) => !replaced.has(id))
    for (const claim of claims) {
      const line = lineOf(claim)
      if (line && !this.hang(line.at)) return false
      if (line) pushTo(added, line.at[3], { ...line, claims: [claim] })
      else if (endOf(claim) !== undefined) this.ends.push(claim)
    }
    const lines: Line[] = []
    for (let near = 0; near <= this.lines.length; near++) {
      for (const line of added.get(near) ?? []) lines.push(line)
      const old = this.lines[near]
      if (old?.claims.some(({ id }) => !replaced.has(id))) lines.push(old)
    }
    this.lines = lines
    return true
  }

  /** Adds a new place right beside its parent. That is where it belongs unless another could come between. */
  private hang(place: Place): boolean {
    const [id, parent, side] = place
    const rivals = side === AFTER ? [AFTER, INSTEAD] : [side]
    if (this.mentions(id) || rivals.some((rival) => this.children.has(rival + parent))) return false
    this.add(place)
    const { next } = this
    this.previous ??= new Map(Array.from(next, ([from, to]) => [to, from]))
    const before = side === BEFORE ? (this.previous.get(parent) ?? ROOT) : parent
    const after = next.get(before)
    next.set(before, id)
    this.previous.set(id, before)
    if (after !== undefined) {
      next.set(id, after)
      this.previous.set(after, id)
    }
    return true
  }

  private add(place: Place): void {
    const [id, parent, side, near] = place
    const known = this.places.get(id) ?? []
    const index = known.findIndex((other) => other[1] === parent && other[2] === side)
    if (index < 0) {
      pushTo(this.places, id, place)
      pushTo(this.children, side + parent, id)
    }
    // The least, and not the first, so that replacing one of the claims that name a place cannot move it.
    else if (near < (known[index] as Place)[3]) known[index] = place
  }

  /**
   * Without recursion, as the tree is as deep as the text is long. Where first versions disagree on the order,
   * the line that has waited longest goes on. Places whose parent was retracted, or has yet to arrive, follow
   * the rest; last come any that a forged cycle cut off.
   */
  private walk(): string[] {
    const order: string[] = []
    const entered = new Set<string>()
    const unmet = new Map<string, number>()
    const orphans: [near: number, id: string][] = []
    for (const [id, places] of this.places) {
      const parents = places.filter(([, parent]) => parent === ROOT || this.places.has(parent)).length
      if (parents > 1) unmet.set(id, parents)
      if (!parents) orphans.push([Math.min(...places.map((place) => place[3])), id])
    }
    orphans.sort((a, b) => a[0] - b[0] || compareText(a[1], b[1]))
    const rest = [...orphans.map(([, id]) => id), ...this.places.keys()].values()
    const waiting: string[] = []
    let released = 0
    const stack: { id: string; isDue: boolean }[] = []
    const push = (side: number, parent: string) => {
      for (const id of [...(this.children.get(side + parent) ?? [])].reverse()) stack.push({ id, isDue: false })
    }
    push(AFTER, ROOT)
    for (;;) {
      const step = stack.pop()
      const id = step?.id ?? (released < waiting.length ? waiting[released++] : rest.next().value)
      if (id === undefined) return order
      if (step?.isDue) order.push(id)
      if (entered.has(id)) continue
      const left = step ? (unmet.get(id) ?? 1) - 1 : 0
      if (left) {
        unmet.set(id, left)
        waiting.push(id)
        continue
      }
      entered.add(id)
      push(AFTER, id)
      push(INSTEAD, id)
      stack.push({ id, isDue: true })
      push(BEFORE, id)
    }
  }
}
