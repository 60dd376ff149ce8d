// A reply whose holder keeps nothing between its steps but the claim. Each step may run in another process.

import { FactweaveError, fail, type Json, type Receipt, type WaitOptions } from '../../core/index.js'
import { callsOf } from '../conversation/tool-pairs.js'
import { type Message, partsOf } from '../messages/message.js'
import { stateOfHandle, type ThreadState } from '../turn/thread-state.js'
import { type Claim, interruptionOf, placeOf, stepIdOf } from './claim.js'
import { isLivePart } from './parts.js'
import { errorFor, hasClosed, hasPaused, storeEnd, storeFailure, storeStep, storeStopped } from './steps.js'
import { CLAIM_FRAME } from './stream.js'
import { switchboardOf } from './switchboard.js'
import { type Taken, type TakeOptions, takeTurn } from './take-turn.js'
import { eventOf } from './turn-event.js'
import type { LivePart, StepOptions } from './types.js'

/** Each node that a call reaches keeps its own part of the stream, and any of them may go. */
function showClaim({ id, replica }: ThreadState, claim: Claim): void {
  const frame = { n: CLAIM_FRAME, body: claim as unknown as Json }
  switchboardOf(replica).tell({ op: 'stream', thread: id, lease: claim.lease, frame })
}

export async function leaseReply(handle: object, options: Omit<TakeOptions, 'offline'>): Promise<Taken | undefined> {
  const thread = stateOfHandle(handle)
  const taken = await takeTurn(thread, { ...options, offline: false })
  if (taken) showClaim(thread, taken.claim)
  return taken
}

export class LeasedReply {
  private readonly thread: ThreadState
  private readonly claim: Claim
  private readonly wait: WaitOptions

  constructor(handle: object, claim: Claim, wait: WaitOptions) {
    this.thread = stateOfHandle(handle)
    this.claim = claim
    this.wait = wait
  }

  /** Renews the lease. False after a stop. It throws if the reply has been dropped. */
  async goesOn(): Promise<boolean> {
    const { isHeld, isStopped } = await this.renew()
    if (!isHeld) throw errorFor(isStopped ? 'stopped' : 'lease_lost')
    return !isStopped
  }

  /** Has the handle's next `prepare` build this reply's request. */
  async resume(): Promise<void> {
    const { branch } = this.thread
    if (!(await this.goesOn())) throw await this.endStopped()
    branch.beginReply(this.claim.lease, placeOf(branch.tree, this.claim))
  }

  /** Call `goesOn` first. */
  write(n: number, step: number, parts: readonly LivePart[]): void {
    this.board.tell({ op: 'stream', ...this.name, frame: { n, body: { step, parts } as unknown as Json } })
  }

  async append(step: number, message: Message, options: StepOptions) {
    const goesOn = await this.goesOn()
    const stored = goesOn || message.role === 'tool' ? this.store(step, message, options) : undefined
    await this.stored(stored?.receipt)
    if (!stored || !goesOn) throw await this.endStopped(message)
    return stored
  }

  /** True if it had been stopped. To finish again changes nothing. */
  async finish(step: number, message: Message | undefined, failure: string | undefined): Promise<boolean> {
    const { thread, claim } = this
    if (!hasClosed(thread, claim)) {
      const { isHeld, isStopped } = await this.renew()
      if (isStopped && isHeld) await this.endStopped(message)
      if (isStopped) return true
      if (!isHeld && this.hasEndedSo(step, message, failure)) return false
      if (!isHeld) throw errorFor('lease_lost')
      if (message) await this.stored(this.store(step, message).receipt)
      await this.stored(failure === undefined ? storeEnd(thread, claim) : storeFailure(thread, claim, failure))
    }
    await this.release()
    return false
  }

  /** Waits until what was written is on disk. */
  async stored(receipt: Pick<Receipt, 'id' | 'synced'> | undefined): Promise<void> {
    await receipt?.synced(this.wait).catch((error) => {
      throw this.thread.replica.ledger.refusalOf(receipt.id)?.code === 'lease_lost' ? errorFor('lease_lost') : error
    })
  }

  private get board() {
    return switchboardOf(this.thread.replica)
  }

  private get name() {
    return { thread: this.thread.id, lease: this.claim.lease }
  }

  private async renew(): Promise<{ isHeld: boolean; isStopped: boolean }> {
    const why = interruptionOf(this.thread.branch.tree, this.claim)
    if (why === 'erased') {
      await this.release()
      throw errorFor(why)
    }
    const isHeld = !!(await this.board.request({ op: 'renew', ...this.name })).tries
    if (isHeld) showClaim(this.thread, this.claim)
    return { isHeld, isStopped: !!why }
  }

  private hasStep(step: number): boolean {
    return this.thread.branch.tree.refresh().messages.has(stepIdOf(this.claim.lease, step))
  }

  private store(step: number, message: Message, options?: StepOptions) {
    try {
      return storeStep(this.thread, this.claim, step, message, options)
    } catch (error) {
      // Its advice is for a caller that chooses ids.
      const isClash = error instanceof FactweaveError && error.message.includes(stepIdOf(this.claim.lease, step))
      if (!isClash) throw error
      return fail('invalid_argument', `Step ${step} holds another message. Give as \`step\` how many steps are stored.`)
    }
  }

  /** Whether the records already show what this `finish`, which closes with no message, would make them show. */
  private hasEndedSo(step: number, message: Message | undefined, failure: string | undefined): boolean {
    if (message && !(this.hasStep(step) && (message.role === 'tool' || callsOf(message).length))) return false
    const { tree } = this.thread.branch
    const latest = eventOf(tree.ledger, tree.threadId)
    const event = latest?.id === this.claim.event ? undefined : latest
    if (failure !== undefined) return event?.is === 'failed' && failure.startsWith(event.error ?? '')
    return event?.is === 'done' || hasPaused(tree, this.claim)
  }

  private async endStopped(message?: Message): Promise<FactweaveError> {
    const parts: readonly unknown[] = message?.role === 'assistant' ? partsOf(message) : []
    await this.stored(storeStopped(this.thread, this.claim, parts.filter(isLivePart))?.receipt)
    await this.release()
    return errorFor('stopped')
  }

  private async release(): Promise<void> {
    await this.board.request({ op: 'release', ...this.name, isDone: true })
  }
}
