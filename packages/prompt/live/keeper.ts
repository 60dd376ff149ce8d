import { type FactweaveError, type Frame, type Json, liveLimits, type Unsubscribe } from '../../core/index.js'
import { withPiece } from './parts.js'
import { errorFor } from './steps.js'
import { CLAIM_FRAME, Stream } from './stream.js'
import type { Switchboard } from './switchboard.js'
import type { Taken } from './take-turn.js'
import type { LivePart } from './types.js'

/** A lease is renewed this often in its time. */
const RENEWALS = 5

/** Keeps one reply's lease, and sends what is written to it. */
export class Keeper {
  readonly stream: Stream
  /** Whether a server has granted the lease. */
  isLeased: boolean
  private readonly name: { thread: string; lease: string }
  /** All that was sent, for a server that has yet to hear it. */
  private readonly frames: Frame[]
  private unsent: { step: number; parts: readonly LivePart[] } | undefined
  private pause: Unsubscribe | undefined
  private stopBeating: Unsubscribe | undefined
  private stopDeadline: Unsubscribe | undefined
  private readonly stopFollowing: Unsubscribe
  private hasEnded = false
  private readonly board: Switchboard
  private readonly turn: string
  private readonly ms: number
  private readonly lost: (error: FactweaveError) => void

  constructor(
    board: Switchboard,
    thread: string,
    { claim, turn }: Taken,
    options: { ms: number; by: string | undefined; lost: Keeper['lost'] },
  ) {
    this.board = board
    this.name = { thread, lease: claim.lease }
    this.turn = turn
    this.ms = options.ms
    this.lost = options.lost
    this.isLeased = board.hasServer && !claim.isAlone
    this.stream = Object.assign(new Stream(claim.lease), { by: options.by, isOwn: true, claim })
    this.frames = [{ n: CLAIM_FRAME, body: claim as unknown as Json }]
    this.stopFollowing = board.connections.subscribe(() => this.renew(true))
    this.confirmed(true)
    this.beat()
    board.show(thread, this.stream)
  }

  /** The first piece after a pause goes at once, and those that follow it closely go together. */
  write(step: number, piece: LivePart): void {
    if (this.unsent && this.unsent.step !== step) this.send()
    this.unsent = { step, parts: withPiece(this.unsent?.parts ?? [], piece) }
    this.stream.write(step, piece)
    if (!this.pause) this.flush()
    this.board.changes.emit(this.name.thread)
  }

  /** Never rejects: a lease that is not let go lapses. */
  async release(isDone: boolean): Promise<void> {
    if (this.hasEnded) return
    this.send()
    this.hasEnded = true
    for (const stop of [this.pause, this.stopBeating, this.stopDeadline, this.stopFollowing]) stop?.()
    if (this.isLeased) await this.board.request({ op: 'release', ...this.name, isDone }).catch(() => {})
    this.board.end(this.name.thread, this.stream, 'lost')
  }

  private flush(): void {
    this.pause = this.unsent && this.board.after(liveLimits.frameMs, () => this.flush())
    this.send()
  }

  private send(): void {
    if (!this.unsent) return
    const frame = { n: this.frames.length - 1, body: this.unsent as unknown as Json }
    this.unsent = undefined
    this.frames.push(frame)
    if (this.isLeased) this.board.tell({ op: 'stream', ...this.name, frame })
  }

  private beat(): void {
    if (!this.board.hasServer) return
    this.stopBeating = this.board.after(this.ms / RENEWALS, () => {
      this.beat()
      this.renew(false)
    })
  }

  /** A reply that began offline takes the lease when it can, so that nobody else starts on its turn. */
  private async renew(isNewServer: boolean): Promise<void> {
    const { board, name, turn, ms, isLeased } = this
    try {
      const { tries } = await board.request(isLeased ? { op: 'renew', ...name } : { op: 'take', ...name, turn, ms })
      if (this.hasEnded) return void (tries && board.tell({ op: 'release', ...name, isDone: true }))
      this.isLeased ||= !!tries
      if (tries) this.confirmed(isNewServer || !isLeased)
      else if (isLeased) this.lost(errorFor('lease_lost'))
    } catch {
      // The deadline decides how long it goes on without word from the server.
    }
  }

  private confirmed(sendsAll: boolean): void {
    if (!this.isLeased) return
    this.stopDeadline?.()
    if (!this.stream.claim?.isAlone)
      this.stopDeadline = this.board.after(this.ms, () => this.lost(errorFor('lease_lost')))
    if (sendsAll) for (const frame of this.frames) this.board.tell({ op: 'stream', ...this.name, frame })
  }
}
