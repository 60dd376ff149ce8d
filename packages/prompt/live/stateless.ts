// A reply whose holder keeps nothing between its steps but the claim. Each step may run in another process.

import type { FactweaveError, Json, Receipt, WaitOptions } from '../../core/index.js'
import { type Message, partsOf } from '../messages/message.js'
import { stateOfHandle, type ThreadState } from '../turn/thread-state.js'
import { type Claim, interruptionOf, placeOf } from './claim.js'
import { isLivePart } from './parts.js'
import { errorFor, hasClosed, storeEnd, storeFailure, storeStep, storeStopped } from './steps.js'
import { CLAIM_FRAME } from './stream.js'
import { switchboardOf } from './switchboard.js'
import { type Taken, takeTurn } from './take-turn.js'
import type { LivePart, StepOptions } from './types.js'

export async function leaseReply(handle: object, leaseMs: number, wait: WaitOptions): Promise<Taken | undefined> {
  const thread = stateOfHandle(handle)
  const taken = await takeTurn(thread, { ...wait, leaseMs, offline: false })
  if (!taken) return undefined
  const frame = { n: CLAIM_FRAME, body: taken.claim as unknown as Json }
  switchboardOf(thread.replica).tell({ op: 'stream', thread: thread.id, lease: taken.claim.lease, frame })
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
    const why = interruptionOf(this.thread.branch.tree, this.claim)
    if (why === 'erased') {
      await this.release()
      throw errorFor(why)
    }
    if (!(await this.board.request({ op: 'renew', ...this.name })).tries) throw errorFor('lease_lost')
    return !why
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
    const stored =
      goesOn || message.role === 'tool' ? storeStep(this.thread, this.claim, step, message, options) : undefined
    await this.stored(stored?.receipt)
    if (!stored || !goesOn) throw await this.endStopped(message)
    return stored
  }

  /** True if it had been stopped. To finish again changes nothing. */
  async finish(step: number, message: Message | undefined, failure: string | undefined): Promise<boolean> {
    const { thread, claim } = this
    if (!hasClosed(thread, claim)) {
      if (!(await this.goesOn())) return !!(await this.endStopped(message))
      if (message) await this.stored(storeStep(thread, claim, step, message).receipt)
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
