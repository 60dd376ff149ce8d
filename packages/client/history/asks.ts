import { type Ask, FactweaveError, type Found } from '../../core/index.js'
import type { Connection } from '../sync/connection.js'

/** The questions about history that one device has put to its server. */
export class Asks {
  private count = 0
  private readonly open = new Map<number, { isSent: boolean; found?: Found }>()
  private readonly connection: Connection

  constructor(connection: Connection) {
    this.connection = connection
  }

  /** Returns a check to be run at each change, and what ends it. While `isReady`, it sends the question once a socket. */
  begin(ask: Ask, isReady: () => boolean): [check: () => Found | undefined, end: () => void] {
    const { connection, open } = this
    const id = ++this.count
    const asked: { isSent: boolean; found?: Found } = { isSent: false }
    open.set(id, asked)
    const check = () => {
      if (asked.found) return asked.found
      if (connection.state === 'stopped' || connection.state === 'waiting') throw unreachable(connection.error)
      if (!asked.isSent && isReady()) {
        asked.isSent = true
        connection.send({ type: 'ask', id, ask })
      }
      return undefined
    }
    return [check, () => open.delete(id)]
  }

  answered(id: number, found: Found): void {
    const asked = this.open.get(id)
    if (asked) asked.found = found
  }

  socketEnded(): void {
    for (const asked of this.open.values()) asked.isSent = false
  }
}

export const unreachable = (cause?: unknown): FactweaveError =>
  new FactweaveError(
    'not_loaded',
    'That part of the history is not on this device, and no server is in reach. Ask again once it is online.',
    { cause },
  )
