import { countBefore, pushTo } from '../base/groups.js'
import type { Position } from '../format/ids.js'
import type { Range } from '../format/record-format.js'

/** Consecutive clocks of one writer, which arrived with no other's between them. */
interface Stretch extends Position {
  readonly arrival: number
}

/** No writer has this id. It stands for numbers that were left out of the order. */
export const NO_WRITER = 0

/** The order in which a ledger's clocks arrived. In its methods, `end` is how many have. */
export class Arrivals {
  private readonly stretches: Stretch[] = []
  /** The first `indexed` stretches. It is filled only when asked. */
  private readonly byWriter = new Map<number, Stretch[]>()
  private indexed = 0

  add(writer: number, clock: number, arrival: number): void {
    if (this.stretches[this.stretches.length - 1]?.writer !== writer) this.stretches.push({ writer, clock, arrival })
  }

  /** The clocks that came after the first `count`, in order. */
  since(count: number, end: number): Range[] {
    const ranges: Range[] = []
    for (let index = this.stretches.length - 1; end > count; index--) {
      const { writer, clock, arrival } = this.stretches[index] as Stretch
      const skipped = Math.max(0, count - arrival)
      if (writer !== NO_WRITER) ranges.push([writer, clock + skipped, end - arrival - skipped])
      end = arrival
    }
    return ranges.reverse()
  }

  lastWriters(count: number): number[] {
    const writers = new Set<number>()
    for (let index = this.stretches.length - 1; index >= 0 && writers.size < count; index--)
      writers.add((this.stretches[index] as Stretch).writer)
    writers.delete(NO_WRITER)
    return [...writers].reverse()
  }

  /** When a clock that is held arrived. */
  of({ writer, clock }: Position): number {
    const { stretches, byWriter } = this
    while (this.indexed < stretches.length) {
      const stretch = stretches[this.indexed++] as Stretch
      pushTo(byWriter, stretch.writer, stretch)
    }
    const own = byWriter.get(writer) ?? []
    const stretch = own[countBefore(own, (one) => one.clock <= clock) - 1] as Stretch
    return stretch.arrival + clock - stretch.clock
  }
}
