import type { StoredRecord } from '../format/record.js'

/** What a cursor needs of its ledger. */
export interface Followed {
  readonly size: number
  readonly revision: number
  arrivedSince(size: number): StoredRecord[]
}

/** A place in a ledger's history. It is the one way to ask what has changed there, and costs nothing to hold. */
export class Cursor {
  /** Each record that is new to it has an `arrival` of at least this. */
  start: number
  private revision: number
  private readonly ledger: Followed

  /** One that starts `unread` tells its holder to start over at the first `advance`. */
  constructor(ledger: Followed, unread = false) {
    this.ledger = ledger
    this.start = ledger.size
    this.revision = unread ? -1 : ledger.revision
  }

  /** The same for two cursors only if nothing changed between them. */
  get stamp(): string {
    return `${this.start} ${this.revision}`
  }

  /** Whether a record has left the ledger since, or has come back. */
  get isRevised(): boolean {
    return this.revision !== this.ledger.revision
  }

  get isBehind(): boolean {
    return this.isRevised || this.start < this.ledger.size
  }

  /**
   * Moves to the present, and returns the records that have arrived on the way, in order. Undefined means that what
   * was made from the ledger must be made again: it was revised, or more than `most` arrived.
   */
  advance(most = Number.POSITIVE_INFINITY): StoredRecord[] | undefined {
    const { ledger, start, isRevised } = this
    this.start = ledger.size
    this.revision = ledger.revision
    return isRevised || ledger.size - start > most ? undefined : ledger.arrivedSince(start)
  }
}
