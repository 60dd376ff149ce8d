import {
  checksumOf,
  covers,
  fail,
  fetchFound,
  orderOf,
  QUERY_LIMIT,
  quote,
  type Replica,
  type StoredRecord,
  type WaitOptions,
} from '../../core/index.js'

export const isUnsent = ({ link: { stored } }: Replica, record: StoredRecord): boolean =>
  !!stored && !covers(stored, record)

/** Fetches a thread's records of some types, from the newest back. */
export class Pager {
  /** All that the server had of this order or higher is held. */
  reached: number
  /** The checksum of the others, those that the server has yet to be sent included. */
  private rest: number | undefined
  private readonly replica: Replica
  private readonly topic: string
  private readonly types: readonly string[]
  private readonly options: WaitOptions

  constructor(replica: Replica, topic: string, types: readonly string[], options: WaitOptions, before = Infinity) {
    this.replica = replica
    this.topic = topic
    this.types = types
    this.options = options
    this.reached = before
  }

  get isDone(): boolean {
    return this.reached === -Infinity
  }

  async next(wanted: number, sums = true): Promise<void> {
    const { replica, topic, types, options } = this
    const count = Math.min(Math.max(1, wanted), QUERY_LIMIT)
    const unsent = () => this.held(-Infinity, this.reached).filter((record) => isUnsent(replica, record))
    for (let tries = 0; !this.isDone; tries++) {
      const before = Number.isFinite(this.reached) ? this.reached : undefined
      const isCold = this.held(-Infinity, this.reached).length * 2 < count
      const asked = unsent()
      const found = await fetchFound(
        replica,
        { of: 'topic', topic, types, before, count, sums },
        { ...options, isCold },
      )
      const orders = found.ids.flatMap((id) => replica.ledger.get(id) ?? []).map(orderOf)
      const reached = found.more ? orders.reduce((a, b) => Math.min(a, b), this.reached) : -Infinity
      const own = asked.filter((record) => orderOf(record) < reached)
      // There is no telling whether the server counted what it acknowledged meanwhile.
      const isClear = own.every((record) => isUnsent(replica, record))
      if (reached < this.reached && (isClear || tries)) {
        this.reached = reached
        this.rest = !found.more ? 0 : isClear && found.rest !== undefined ? checksumOf(own, found.rest) : undefined
        return
      }
      if (tries > 1) fail('not_loaded', `The server lists records of the thread ${quote(topic)} that it does not send.`)
      // The whole page may have died of an erasure that the server has yet to hear of.
      if (isClear) await replica.link.sync({ ...options, onlyWhatFits: true })
    }
  }

  /** Whether the records below `floor` have this checksum, and all the others are held. */
  hasOnly(floor: number, below: number): boolean {
    const { reached, rest } = this
    return (
      rest !== undefined && checksumOf(this.held(reached, floor), rest) === checksumOf(this.held(floor, reached), below)
    )
  }

  /** Fetches all from `floor` on, and then tells as `hasOnly` does. `guess` is how many records that may take. */
  async fetchFrom(floor: number, below: number, guess: number): Promise<boolean> {
    for (let count = guess; this.reached > floor && !this.hasOnly(floor, below); count *= 4) await this.next(count)
    return this.hasOnly(floor, below)
  }

  async fetchAll(): Promise<void> {
    if (!this.hasOnly(-Infinity, 0)) while (!this.isDone) await this.next(QUERY_LIMIT, false)
  }

  private held(from: number, to: number): StoredRecord[] {
    const isWithin = (record: StoredRecord) => orderOf(record) >= from && orderOf(record) < to
    return from < to ? this.types.flatMap((type) => this.replica.ledger.records(type, this.topic).filter(isWithin)) : []
  }
}
