import type { Vector } from '../format/ids.js'
import type { Range } from '../format/record-format.js'

/** What a relative vector needs of its ledger. */
export interface Clocks {
  readonly size: number
  clockOf(writer: number): number
  vector(): Map<number, number>
  clocksSince(size: number): Range[]
}

/**
 * A state vector that is kept as its difference from a ledger's own, so it costs what has changed and not the number of
 * writers. It holds still while the ledger grows. Only iterating over it visits every writer.
 */
export class RelativeVector implements Vector {
  readonly ledger: Clocks
  private readonly own: Map<number, number>
  private followed: number

  /** The ledger's vector at `size`, except for the `differences`, which it keeps. */
  constructor(ledger: Clocks, size: number, differences = new Map<number, number>()) {
    this.ledger = ledger
    this.followed = size
    this.own = differences
  }

  /** Its clock for each writer where that may not be the ledger's of now. */
  get differences(): Map<number, number> {
    const { ledger, own } = this
    if (this.followed < ledger.size) {
      for (const [writer, clock] of ledger.clocksSince(this.followed)) if (!own.has(writer)) own.set(writer, clock)
      this.followed = ledger.size
    }
    return own
  }

  get(writer: number): number | undefined {
    return (this.differences.get(writer) ?? this.ledger.clockOf(writer)) || undefined
  }

  [Symbol.iterator]() {
    const whole = this.ledger.vector()
    for (const [writer, clock] of this.differences) {
      if (clock) whole.set(writer, clock)
      else whole.delete(writer)
    }
    return whole.entries()
  }
}
