import { type Commit, chunkCommits, encodeDated } from '../core/index.js'
import { wireLimits } from '../protocol/index.js'
import type { Outbox } from './outbox.js'

const WINDOW_UPLOADS = 16
const WINDOW_BYTES = 4 * wireLimits.chunkBytes

/** Sends commits over one socket, in pieces, and no faster than the server acknowledges them. */
export class Uploader {
  /** Writers whose records the server does not take from this connection. */
  readonly leftOut = new Set<number>()
  private readonly outbox: Outbox
  private readonly send: (update: Uint8Array) => void
  private queue: Commit[] = []
  private chunks: Commit[][] = []
  private readonly flying: { commits: Commit[]; bytes: number }[] = []
  private acknowledged = 0

  constructor(outbox: Outbox, send: (update: Uint8Array) => void) {
    this.outbox = outbox
    this.send = send
  }

  get bytesInFlight(): number {
    return this.flying.reduce((sum, { bytes }) => sum + bytes, 0)
  }

  /** Whether the server has answered for all that there was to send. */
  get isIdle(): boolean {
    return !(this.queue.length || this.chunks.length || this.flying.length)
  }

  add(commits: Iterable<Commit>): void {
    for (const commit of commits) this.queue.push(commit)
  }

  /** With `all`, the window is ignored: the socket is about to close. */
  flush(all = false): void {
    while (all || (this.flying.length < WINDOW_UPLOADS && this.bytesInFlight < WINDOW_BYTES)) {
      if (!this.chunks.length) {
        this.chunks = chunkCommits(this.queue, wireLimits.chunkBytes)
        this.queue = []
      }
      const commits = this.chunks
        .shift()
        ?.filter((commit) => this.outbox.lacks(commit) && !this.leftOut.has(commit.writer))
      if (!commits) return
      if (!commits.length) continue
      // Encoded this late, a record that was erased while it waited never leaves the device.
      const update = encodeDated(commits)
      this.flying.push({ commits, bytes: update.length })
      this.send(update)
    }
  }

  /** Call it once the outbox has the ack's vector. Returns whether the server took anything. */
  acknowledge(count: number): boolean {
    const commits = this.flying.splice(0, count - this.acknowledged).flatMap((upload) => upload.commits)
    this.acknowledged = count
    const missing = commits.filter(this.outbox.lacks)
    for (const { writer } of missing) this.leftOut.add(writer)
    return missing.length < commits.length
  }
}
