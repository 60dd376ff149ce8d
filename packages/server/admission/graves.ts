import { joinRanges, type Position, type Range, type RemovalCause, type StoredRecord } from '../../core/index.js'
import { meets, type RoomLedger } from '../room/room-ledger.js'

/** Elided clocks that one prune or refusal has buried, or else markers. */
export interface Grave {
  readonly ranges: readonly Range[]
  readonly order: StoredRecord | undefined
}

/**
 * The elided history that one upload has killed. The store holds those records until the write ends, so the few that
 * a decision needs can still be taken out, and put among the removed as a whole ledger would have.
 */
export class Graves {
  readonly all: Grave[] = []
  private readonly taken = new Set<string>()
  private readonly ledger: RoomLedger
  private readonly removed: StoredRecord[]

  constructor(ledger: RoomLedger, removed: StoredRecord[]) {
    this.ledger = ledger
    this.removed = removed
  }

  get ranges(): Range[] {
    return joinRanges(this.all.flatMap(({ ranges }) => ranges))
  }

  add(ranges: readonly Range[], order?: StoredRecord): void {
    if (ranges.length) this.all.push({ ranges: joinRanges(ranges), order })
  }

  /** Whether the record is in one, and has not been taken out. */
  readonly has = ({ writer, clock }: Position): boolean =>
    this.all.some(({ ranges }) => meets(ranges, [writer, clock, 1])) && !this.taken.has(`${writer} ${clock}`)

  causeOf(record: StoredRecord): RemovalCause {
    const order = this.all.find(({ ranges }) => meets(ranges, [record.writer, record.clock, 1]))?.order
    if (!order) return 'erased'
    const cameFirst = ({ arrival, commit }: StoredRecord) => arrival < order.arrival && commit !== order.commit
    if (this.ledger.killersOf(record).some(cameFirst)) return 'erased'
    if (order.type === 'refusal') return 'refused'
    return (order.value as { erases?: true }).erases ? 'erased' : 'pruned'
  }

  takeOut(records: readonly StoredRecord[]): void {
    const fresh = records.filter(({ writer, clock }) => !this.taken.has(`${writer} ${clock}`))
    if (!fresh.length) return
    this.ledger.place(fresh)
    for (const record of fresh) {
      record.gone = this.causeOf(record)
      this.taken.add(`${record.writer} ${record.clock}`)
      this.removed.push(record)
    }
  }
}
