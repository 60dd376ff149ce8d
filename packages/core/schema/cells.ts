import type { StoredRecord } from '../format/record.js'

/** In a cell of more heads than this, it pays not to go over them all each time. */
export const CROWDED = 8

/** Where the first of these ids is in a cell, or 0 if any is missing. It looks from the end, as most claims replace recent ones. */
export function firstIndexOf(cell: readonly StoredRecord[], ids: Iterable<string>): number {
  const missing = new Set(ids)
  let index = cell.length
  while (index && missing.size) missing.delete((cell[--index] as StoredRecord).id)
  return index
}

/** Drops heads from `start` on, in place, and keeps the order of the rest. */
export function dropHeads(cell: StoredRecord[], start: number, isDropped: (head: StoredRecord) => boolean): void {
  let length = start
  for (let index = start; index < cell.length; index++) {
    const head = cell[index] as StoredRecord
    if (!isDropped(head)) cell[length++] = head
  }
  cell.length = length
}
