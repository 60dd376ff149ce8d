import type { Entry, Slot } from './entry.js'

/** The entries that have one term. A list is several times cheaper to fill than a map. */
export class Posting {
  /** How many entries have the term. */
  size = 1
  /** An entry's slot once for each time that it has the term, in a row. */
  private slots: Slot[]
  /** How many of them are empty. */
  private waste = 0

  constructor(slot: Slot) {
    this.slots = [slot]
  }

  /** Give all of an entry's uses of the term before the next entry's. */
  add(slot: Slot): void {
    if (this.slots[this.slots.length - 1] !== slot) this.size++
    this.slots.push(slot)
  }

  /** Call once the slot of an entry that had the term this many times is empty. */
  release(times: number): void {
    this.size--
    this.waste += times
    if (this.waste * 2 <= this.slots.length) return
    this.slots = this.slots.filter((slot) => slot.entry)
    this.waste = 0
  }

  forEach(visit: (times: number, entry: Entry) => void): void {
    const { slots } = this
    for (let start = 0, end = 1; start < slots.length; start = end++) {
      const slot = slots[start] as Slot
      while (end < slots.length && slots[end] === slot) end++
      if (slot.entry) visit(end - start, slot.entry)
    }
  }
}
