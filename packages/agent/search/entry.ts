import type { StoredRecord } from '../../core/index.js'
import type { Findable } from './hit.js'

/** What a source hands to the index. */
export interface Item {
  readonly found: Findable
  /** All the words that it can be found by. */
  readonly words: string
  /** The claims that the words of a fact or a passage come from. */
  readonly claims?: readonly StoredRecord[] | undefined
  /** Set on a remark, which is read together with those said around it in the same stream. */
  readonly remark?: { readonly stream: string; readonly record: StoredRecord } | undefined
}

/** An item while it is in the index. */
export class Entry {
  item: Item
  readonly slot: Slot = { entry: this }
  readonly isMessage: boolean
  /** How many of its terms are not stop words. */
  length = 0
  /** The terms of the name in "Name: text". */
  speaker: readonly string[] | undefined = undefined
  asks = false
  before: Entry | undefined = undefined
  after: Entry | undefined = undefined

  // Working space of the ranking, which leaves it as it found it. A map for each query costs several times more.
  frequency = 0
  score = 0
  isMatch = false

  constructor(item: Item) {
    this.item = item
    this.isMessage = item.found.kind === 'message'
  }

  get isRemoved(): boolean {
    return !this.slot.entry
  }
}

/** What postings hold in place of an entry. Emptying it lets go of the entry's text in all of them at once. */
export interface Slot {
  entry: Entry | undefined
}

export const recordOf = (entry: Entry) => entry.item.remark?.record as StoredRecord
