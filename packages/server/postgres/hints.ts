import { randomText, type Unsubscribe } from '../../core/index.js'
import type { Hint } from '../store/store.js'
import type { Connection, Database } from './database.js'
import { toText } from './log-tables.js'

/** The number is the payload's version. Nodes of different versions find each other's writes by polling. */
const CHANNEL = 'factweave_1'

/** The spaces changed by transactions that the last poll's snapshot could not see: exact, and with no clock. */
const POLL = `SELECT pg_current_snapshot()::text AS snapshot, epoch,
    (SELECT count(*) FROM factweave_revocations)::text AS revocations, name, seq
  FROM factweave_store LEFT JOIN factweave_spaces
    ON changed_by >= pg_snapshot_xmin($1) AND changed_by < pg_snapshot_xmax(pg_current_snapshot())
    AND NOT pg_visible_in_snapshot(changed_by, $1)`

interface PollRow {
  snapshot: string
  epoch: string
  revocations: string
  name: string | null
  seq: string | null
}

export interface HintOptions {
  pollMs: number
  listen: boolean
  /** Resolves once the tables exist. */
  migrated(): Promise<void>
}

/** Tells other nodes of changes by NOTIFY, and learns of theirs by LISTEN and by a poll that needs neither. */
export class Hints {
  private readonly database: Database
  private readonly options: HintOptions
  private readonly sender = randomText()
  private readonly listeners = new Set<(hint: Hint) => void>()
  private outbox: Hint[] = []
  private sending: Promise<void> | undefined
  private polling: Promise<void> | undefined
  private timer: NodeJS.Timeout | undefined
  private listening: Connection | undefined
  /** The last work that was given the listening connection. */
  private borrowed: Promise<unknown> = Promise.resolve()
  private last: PollRow | undefined
  private isClosed = false

  constructor(database: Database, options: HintOptions) {
    this.database = database
    this.options = options
  }

  /** Call it after the commit: a NOTIFY inside one takes a lock that makes all commits queue for the disk. */
  send(hint: Hint): void {
    this.outbox.push(hint)
    this.sending ??= this.flush()
  }

  watch(listener: (hint: Hint) => void): Unsubscribe {
    this.listeners.add(listener)
    if (!this.isClosed) this.polling ??= this.poll()
    return () => void this.listeners.delete(listener)
  }

  /** Lends the listening connection, to one borrower at a time. Where there is none, the work is not done. */
  borrow<T>(work: (connection: Connection) => Promise<T>): Promise<T | undefined> {
    const result = this.borrowed.then(() => this.listening && work(this.listening))
    this.borrowed = result.catch(() => {})
    return result
  }

  async close(): Promise<void> {
    this.isClosed = true
    this.listeners.clear()
    clearTimeout(this.timer)
    // Once to end a poll that hangs, and again for one that was still connecting.
    this.hangUp()
    await Promise.all([this.sending, this.polling])
    this.hangUp()
  }

  private async flush(): Promise<void> {
    while (this.outbox.length) {
      const payloads = this.outbox.splice(0).map((hint) => toText({ sender: this.sender, hint }))
      await this.database
        .use((query) => query(`SELECT pg_notify('${CHANNEL}', payload) FROM unnest($1::text[]) payload`, [payloads]))
        // The others' next poll finds the change.
        .catch(() => {})
    }
    this.sending = undefined
  }

  private async poll(): Promise<void> {
    try {
      await this.options.migrated()
      if (this.options.listen && !this.listening) await this.listen()
      const values = [this.last?.snapshot ?? null]
      // Polling on the listening connection is also what finds that it has died.
      const rows = await this.borrow(({ query }) => query<PollRow>(POLL, values))
      if (!this.isClosed) this.compare(rows ?? (await this.database.use((query) => query(POLL, values))))
    } catch {
      // Reads and writes report the failure. After a failover, the old snapshot would mean nothing.
      this.hangUp()
      this.last = undefined
    }
    if (this.isClosed) return
    this.timer = setTimeout(() => {
      this.polling = this.poll()
    }, this.options.pollMs).unref()
  }

  private compare(rows: PollRow[]): void {
    const { last } = this
    this.last = rows[0]
    if (!last || last.epoch !== this.last?.epoch) {
      this.tell({ type: 'anything' })
      return
    }
    if (last.revocations !== this.last.revocations) this.tell({ type: 'revocations' })
    for (const { name, seq } of rows) if (name) this.tell({ type: 'space', space: JSON.parse(name), seq: Number(seq) })
  }

  private async listen(): Promise<void> {
    this.listening = await this.database.connect()
    this.listening.onNotification(CHANNEL, (payload) => {
      try {
        const { sender, hint } = JSON.parse(payload)
        if (sender !== this.sender && hint.type) this.tell(hint)
      } catch {
        // Any user of the database can notify this channel.
      }
    })
    await this.borrow(({ query }) => query(`LISTEN ${CHANNEL}`))
  }

  private hangUp(): void {
    this.listening?.release(true)
    this.listening = undefined
  }

  private tell(hint: Hint): void {
    for (const listener of this.listeners) listener(hint)
  }
}
