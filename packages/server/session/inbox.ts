import type { Host } from '../host.js'
import { RateLimit } from './rate-limit.js'
import type { Socket } from './socket.js'

export interface Reader {
  /** False if the message must wait: call `flow` when that has changed. */
  take(message: Uint8Array): boolean
  throttled(): void
}

/** Hands over one socket's messages in order and within the rate limits, and pauses the socket while any wait. */
export class Inbox {
  private readonly queue: Uint8Array[] = []
  private readonly messages: RateLimit
  private readonly bytes: RateLimit
  private cancelWait: (() => void) | undefined
  private isPaused = false
  private isFlowing = false
  private isStopped = false
  private throttledAt = Number.NEGATIVE_INFINITY
  private readonly socket: Socket
  private readonly host: Host
  private readonly reader: Reader

  constructor(socket: Socket, host: Host, reader: Reader) {
    this.socket = socket
    this.host = host
    this.reader = reader
    this.messages = new RateLimit(host.limits.messagesPerSecond)
    this.bytes = new RateLimit(host.limits.bytesPerSecond)
  }

  push(message: Uint8Array): void {
    if (this.isStopped) return
    this.queue.push(message)
    this.flow()
  }

  flow(): void {
    const { queue } = this
    if (this.isFlowing || !queue.length) return
    this.isFlowing = true
    let count = 0
    for (; count < queue.length && !this.cancelWait; count++) {
      const message = queue[count] as Uint8Array
      if (!this.reader.take(message)) break
      this.charge(1, message.length)
    }
    queue.splice(0, count)
    this.isFlowing = false
    if (this.isStopped || this.isPaused === queue.length > 0) return
    this.isPaused = !this.isPaused
    if (this.isPaused) this.socket.pause?.()
    else this.socket.resume?.()
  }

  /** Also for work that a small message caused. */
  charge(messages: number, bytes: number): void {
    const { clock } = this.host
    const now = clock.now()
    const waitMs = Math.max(this.messages.spend(messages, now), this.bytes.spend(bytes, now))
    if (!waitMs || this.cancelWait || this.isStopped) return
    if (now - this.throttledAt > 1000) {
      this.throttledAt = now
      this.reader.throttled()
    }
    this.cancelWait = clock.after(Math.ceil(waitMs), () => {
      this.cancelWait = undefined
      this.flow()
    })
  }

  stop(): void {
    this.isStopped = true
    this.queue.length = 0
    this.cancelWait?.()
  }
}
