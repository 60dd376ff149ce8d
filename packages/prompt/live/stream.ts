import { type Frame, isObject } from '../../core/index.js'
import { type Claim, isClaim } from './claim.js'
import { isLivePart, withPiece } from './parts.js'
import type { LivePart } from './types.js'

/** The number of the frame that holds the claim. It counts whenever it comes. */
export const CLAIM_FRAME = -1

/** A step stays in view until its message has arrived, which may be after the next has begun. */
const STEPS_KEPT = 3

/** One reply as this replica has seen it streamed. */
export class Stream {
  readonly lease: string
  by: string | undefined
  at = 0
  /** Whether its holder is, for all that this replica knows, at work on it. */
  isActive = true
  /** Set once its holder has stored its end, which may be yet to arrive. */
  isDone = false
  /** Set where this replica writes it. */
  isOwn = false
  claim: Claim | undefined
  /** Counts its changes. */
  version = 0
  readonly steps = new Map<number, readonly LivePart[]>()
  private next = 0
  private readonly early = new Map<number, unknown>()

  constructor(lease: string) {
    this.lease = lease
  }

  take({ n, body }: Frame): void {
    if (n === CLAIM_FRAME && isClaim(body) && body.lease === this.lease) this.claim = body
    else if (n >= this.next) this.early.set(n, body)
    for (; this.early.has(this.next); this.early.delete(this.next++)) {
      const fields = this.early.get(this.next)
      if (!isObject(fields) || !Number.isSafeInteger(fields.step) || !Array.isArray(fields.parts)) continue
      for (const part of fields.parts) if (isLivePart(part)) this.write(fields.step as number, part)
    }
    this.version++
  }

  write(step: number, piece: LivePart): void {
    this.steps.set(step, withPiece(this.steps.get(step) ?? [], piece))
    if (this.steps.size > STEPS_KEPT) this.steps.delete(Math.min(...this.steps.keys()))
    this.version++
  }
}
