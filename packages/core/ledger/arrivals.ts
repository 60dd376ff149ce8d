import { countBefore, pushTo } from '../base/groups.js'
import type { Position, Vector } from '../format/ids.js'
import type { Range } from '../format/record-format.js'

/** Consecutive clocks of one writer, which arrived with no other's between them. */
interface Stretch extends Position {
  readonly arrival: number
}

/** The order in which a ledger's clocks arrived. In its methods, `end` is how many have. */
export class Arrivals {
  private readonly stretches: Stretch[] = []

  add(writer: number, clock: number, arrival: number): void {
    if (this.stretches[this.stretches.length - 1]?.writer !== writer) this.stretches.push({ writer, clock, arrival })
  }

  /** The clocks that came after the first `count`, in order. */
  since(count: number, end: number): Range[] {
    const ranges: Range[] = []
    for (let index = this.stretches.length - 1; end > count; index--) {
      const { writer, clock, arrival } = this.stretches[index] as Stretch
      const skipped = Math.max(0, count - arrival)
      ranges.push([writer, clock + skipped, end - arrival - skipped])
      end = arrival
    }
    return ranges.reverse()
  }

  /** When the first of the `beyond` clocks that `vector` lacks arrived. */
  firstBeyond(vector: Vector, beyond: number, end: number): number {
    let first = end
    for (let index = this.stretches.length - 1; beyond > 0; index--) {
      const { writer, clock, arrival } = this.stretches[index] as Stretch
      first = Math.min(end, arrival + Math.max(0, (vector.get(writer) ?? 0) - clock))
      beyond -= end - first
      end = arrival
    }
    return first
  }

  /** Tells when a clock that is held arrived. */
  finder(): (position: Position) => number {
    const byWriter = new Map<number, Stretch[]>()
    for (const stretch of this.stretches) pushTo(byWriter, stretch.writer, stretch)
    return ({ writer, clock }) => {
      const own = byWriter.get(writer) ?? []
      const stretch = own[countBefore(own, (one) => one.clock <= clock) - 1] as Stretch
      return stretch.arrival + clock - stretch.clock
    }
  }
}
