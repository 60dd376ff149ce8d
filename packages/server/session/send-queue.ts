import type { Range } from '../../core/index.js'
import { Download } from './download.js'
import type { Parcel } from './parcel.js'
import type { Socket } from './socket.js'

/** More than this is not handed to a socket, so that a slow reader's backlog waits unencoded. */
const HIGH_WATER_BYTES = 512 * 1024

/** After this much, other work gets a turn. A socket that drains at once would otherwise never let go. */
const TURN_BYTES = 96 * 1024

export const isBackedUp = (socket: Socket): boolean => (socket.bufferedAmount ?? 0) >= HIGH_WATER_BYTES

export interface QueueOwner {
  /** The socket is ready for the download's next slice. This must lead to `advance`. */
  read(download: Download): void
  /** It is time to `flush` again. */
  flush(): void
}

/** The messages that wait for one socket. */
export class SendQueue {
  /** Counts the messages sent. */
  sent = 0
  private queue: (Parcel | Download)[] = []
  private readonly socket: Socket
  private readonly owner: QueueOwner
  private bytesSinceRest = 0
  private isResting = false

  constructor(socket: Socket, owner: QueueOwner) {
    this.socket = socket
    this.owner = owner
  }

  get length(): number {
    return this.queue.length
  }

  push(item: Parcel | Download): void {
    this.queue.push(item)
  }

  /** Puts a slice of the download that is at the front before it. */
  advance(parcels: readonly Parcel[]): void {
    const [download] = this.queue
    if (download instanceof Download) this.queue.splice(0, Number(download.isDone), ...parcels)
  }

  /** Whatever waits is sent with tombstones for these clocks. */
  bury(dead: readonly Range[]): void {
    for (const item of this.queue) item.bury(dead)
  }

  flush(): void {
    const { socket, queue } = this
    let count = 0
    for (let item = queue[0]; item && !isBackedUp(socket); item = queue[++count]) {
      if (item instanceof Download) {
        if (!item.isReading) this.owner.read(item)
        break
      }
      if (this.bytesSinceRest > TURN_BYTES) {
        this.rest()
        break
      }
      this.bytesSinceRest += item.bytes.length
      socket.send(item.bytes)
    }
    this.sent += count
    if (count) queue.splice(0, count)
  }

  clear(): void {
    this.queue.length = 0
  }

  private rest(): void {
    if (this.isResting) return
    this.isResting = true
    setImmediate(() => {
      this.isResting = false
      this.bytesSinceRest = 0
      this.owner.flush()
    })
  }
}
