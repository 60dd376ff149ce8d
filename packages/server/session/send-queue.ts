import type { Socket } from './socket.js'

/** More than this is not handed to a socket, so that a slow reader's backlog waits unencoded. */
const HIGH_WATER_BYTES = 512 * 1024

export const isBackedUp = (socket: Socket): boolean => (socket.bufferedAmount ?? 0) >= HIGH_WATER_BYTES

/** A message that is encoded when its turn comes. Until then it shares its records with the ledger. */
export type Lazy = () => Uint8Array

/** The messages that wait for one socket. */
export class SendQueue {
  /** Counts the messages sent. */
  sent = 0
  private queue: Lazy[] = []
  private readonly socket: Socket

  constructor(socket: Socket) {
    this.socket = socket
  }

  get length(): number {
    return this.queue.length
  }

  push(message: Lazy): void {
    this.queue.push(message)
  }

  flush(): void {
    const { socket, queue } = this
    let count = 0
    while (count < queue.length && !isBackedUp(socket)) {
      socket.send((queue[count++] as Lazy)())
    }
    this.sent += count
    if (count) queue.splice(0, count)
  }

  clear(): void {
    this.queue.length = 0
  }
}
