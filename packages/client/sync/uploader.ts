import { bytesOf, type Commit, chunkCommits, encodeDated, isDeletion, type Outbox } from '../../core/index.js'
import { wireLimits } from '../../protocol/index.js'

const WINDOW_UPLOADS = 16
const WINDOW_BYTES = 4 * wireLimits.chunkBytes
const UNCUT_BYTES = wireLimits.messageBytes - wireLimits.chunkBytes

export const deletes = ({ records }: Commit) => records.some(isDeletion)

const sizeOf = (commits: Commit[]) => commits.reduce((sum, commit) => sum + bytesOf(commit), 0)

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

  /**
   * Takes each writer's backlog. Deletions go first, with what their writers had queued before them. A full space
   * takes only an upload that holds a deletion, so there each goes uncut, and the smallest first.
   */
  begin(backlogs: readonly Commit[][], isFull: boolean): void {
    const urgent: Commit[][] = []
    for (const commits of backlogs) {
      const end = commits.map(deletes).lastIndexOf(true) + 1
      if (end) urgent.push(commits.slice(0, end))
      this.add(commits.slice(end))
    }
    if (!isFull) this.chunks = chunkCommits(urgent.flat(), wireLimits.chunkBytes)
    else this.chunks = urgent.sort((a, b) => sizeOf(a) - sizeOf(b)).flatMap((own) => chunkCommits(own, UNCUT_BYTES))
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
