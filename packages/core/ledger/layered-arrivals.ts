import { joinRanges } from '../format/commits.js'
import { rangesOutside, tombstonesAt } from '../format/elision.js'
import type { Position } from '../format/ids.js'
import type { Commit } from '../format/record.js'
import type { Range } from '../format/record-format.js'
import { Arrivals, NO_WRITER } from './arrivals.js'

/**
 * An overlay's order of arrival. It counts with its base, which leaves out the numbers that the overlay uses. A clock
 * that came to the overlay first keeps that place when it reaches the base.
 */
export class LayeredArrivals extends Arrivals {
  private readonly base: Arrivals
  private readonly baseSize: () => number
  /** The clocks that came here first, by writer. */
  private readonly first = new Map<number, Range[]>()
  private end = 0

  constructor(base: Arrivals, baseSize: () => number) {
    super()
    this.base = base
    this.baseSize = baseSize
  }

  /** Call it before `add`. */
  expect({ writer, clock, size }: Commit, arrival: number): void {
    if (arrival > this.end) this.add(NO_WRITER, 0, this.end)
    this.first.set(writer, joinRanges([...(this.first.get(writer) ?? []), [writer, clock, size]]))
    this.end = arrival + size
  }

  cameFirst({ writer, clock }: Position): boolean {
    return !!this.first.get(writer)?.some(([, from, length]) => from <= clock && clock < from + length)
  }

  override since(count: number): Range[] {
    const shared = this.base.since(count, this.baseSize())
    if (!this.end) return shared
    const others = shared.flatMap((range) => {
      const own = this.first.get(range[0])
      return own ? rangesOutside([range], own.map(tombstonesAt)) : [range]
    })
    const own = super.since(count, this.end)
    if (!own.length || !others.length) return own.concat(others)
    return own
      .concat(others)
      .map((range) => ({ range, arrival: this.of({ writer: range[0], clock: range[1] }) }))
      .sort((a, b) => a.arrival - b.arrival)
      .map(({ range }) => range)
  }

  override lastWriters(count: number): number[] {
    const writers = new Set([...super.lastWriters(count).reverse(), ...this.base.lastWriters(count).reverse()])
    return [...writers].slice(0, count).reverse()
  }

  override of(position: Position): number {
    return this.cameFirst(position) ? super.of(position) : this.base.of(position)
  }
}
