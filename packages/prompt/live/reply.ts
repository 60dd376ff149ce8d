import {
  canonical,
  checkObject,
  checkSpelling,
  FactweaveError,
  fail,
  liveLimits,
  type Receipt,
  type Unsubscribe,
} from '../../core/index.js'
import type { Message, ThreadMessage } from '../messages/message.js'
import { stateOfHandle, type ThreadState } from '../turn/thread-state.js'
import type { Appended, Thread } from '../types.js'
import { interruptionOf, placeOf } from './claim.js'
import { Keeper } from './keeper.js'
import { isLivePart } from './parts.js'
import {
  DEFAULT_REASON,
  errorFor,
  hasClosed,
  messageFrom,
  storeEnd,
  storeFailure,
  storeStep,
  storeStopped,
} from './steps.js'
import { switchboardOf } from './switchboard.js'
import { type Taken, takeTurn } from './take-turn.js'
import type { LivePart, Reply, StartReplyOptions, StepOptions } from './types.js'

const IDLE_MS = 600_000
const SILENT = 'The reply fell silent.'

type Settings = Required<{ [Name in 'leaseMs' | 'idleMs']: number }> & Pick<StartReplyOptions, 'signal'>

/** A reply whose holder stays running from its start to its end. */
class HeldReply {
  readonly controller = new AbortController()
  private readonly keeper: Keeper
  private readonly stops: Unsubscribe[]
  private step = 0
  private isIdle = true
  private stopIdling: Unsubscribe | undefined
  private last: Receipt | undefined
  /** Set once it takes no more. It resolves, when the lease has been let go, to why the reply was dropped, if it was. */
  private ending: Promise<FactweaveError | undefined> | undefined
  private wasStopped = false
  private readonly thread: ThreadState
  private readonly taken: Taken

  constructor(thread: ThreadState, taken: Taken, { leaseMs, idleMs, signal }: Settings) {
    const { id, replica, branch } = thread
    this.thread = thread
    this.taken = taken
    branch.beginReply(taken.claim.lease, placeOf(branch.tree, taken.claim))
    const by = replica.writer.author.actor
    this.keeper = new Keeper(switchboardOf(replica), id, taken, { ms: leaseMs, by, lost: (error) => this.drop(error) })
    const handOver = () =>
      this.drop(new FactweaveError('lease_lost', 'The reply was handed over.', { cause: signal?.reason }))
    signal?.addEventListener('abort', handOver)
    this.stops = [
      // Not at once, as a question that an erasure took may be written again in the same breath.
      replica.ledger.subscribe(({ commits, removed }) => {
        if (removed.length || commits.some(({ records }) => records.some(({ topic }) => topic === id)))
          Promise.resolve().then(() => this.check())
      }),
      replica.link.onStatus(
        ({ connection }) =>
          connection === 'closed' && this.drop(new FactweaveError('closed', 'The memory was closed.')),
      ),
      () => signal?.removeEventListener('abort', handOver),
    ]
    this.watchIdling(idleMs)
    if (signal?.aborted) handOver()
    this.check()
  }

  write(given: string | LivePart): void {
    const piece = typeof given === 'string' ? ({ type: 'text', text: given } as const) : given
    if (!isLivePart(piece)) fail('invalid_argument', 'write takes text, or a part such as { type: "thinking", text }.')
    if (this.ending) return
    this.isIdle = false
    this.keeper.write(this.step, piece.type === 'tool-result' ? (canonical(piece, 'The progress') as LivePart) : piece)
  }

  async append(message: Message, options: StepOptions = {}): Promise<ThreadMessage> {
    checkSpelling(checkObject(options, "append's options, such as { approval },"), ['approval', 'input'])
    this.check()
    // A tool that has run is on record, though the user did not wait for it.
    const isLate = this.wasStopped && message?.role === 'tool'
    if (this.ending && !isLate)
      throw this.controller.signal.reason ?? new FactweaveError('invalid_argument', 'This reply has ended.')
    const { receipt, ...stored } = this.store(message, options)
    this.isIdle = false
    this.last = receipt
    await this.stored(receipt)
    if (!isLate) this.check()
    if (!isLate && this.controller.signal.aborted) throw this.controller.signal.reason
    return stored
  }

  async finish(given?: Message): Promise<void> {
    this.check()
    if (!this.ending) {
      const { thread, taken } = this
      const message = given ?? (hasClosed(thread, taken.claim) ? undefined : messageFrom(this.parts))
      if (message) this.last = this.store(message).receipt
      this.end(() => storeEnd(thread, taken.claim))
    }
    const error = await this.ending
    if (error) throw error
  }

  async fail(reason = DEFAULT_REASON): Promise<void> {
    if (typeof reason !== 'string') fail('invalid_argument', "fail takes text, which the user's devices will show.")
    this.check()
    if (!this.ending) this.end(() => storeFailure(this.thread, this.taken.claim, reason))
    this.controller.abort(new FactweaveError('aborted', reason))
    await this.ending
  }

  private get parts(): readonly LivePart[] {
    return this.keeper.stream.steps.get(this.step) ?? []
  }

  private store(message: Message, options?: StepOptions): Appended {
    try {
      const stored = storeStep(this.thread, this.taken.claim, this.step, message, options)
      this.step++
      return stored
    } catch (error) {
      if (error instanceof FactweaveError && error.code === 'lease_lost') this.drop(error, true)
      throw error
    }
  }

  private check(): void {
    const { thread, taken } = this
    const why = this.ending ? undefined : interruptionOf(thread.branch.tree, taken.claim)
    if (why === 'erased') this.drop(errorFor(why), true)
    if (why !== 'stopped') return
    this.wasStopped = true
    this.end(() => storeStopped(thread, taken.claim, this.parts)?.receipt)
    this.controller.abort(errorFor(why))
  }

  /** With no lease there is no server to wait for, only the device's own disk if it has one. */
  private async stored(receipt: Receipt): Promise<void> {
    const { replica } = this.thread
    if (!this.keeper.isLeased || this.taken.claim.isAlone) {
      if (replica.link.status.unsaved) await receipt.saved()
      return
    }
    const isFenced = () => replica.ledger.refusalOf(receipt.id)?.code === 'lease_lost'
    try {
      await receipt.synced({ signal: this.lost.signal })
    } catch (error) {
      if (isFenced()) this.drop(errorFor('lease_lost'))
      throw this.lost.signal.reason ?? error
    }
  }

  private readonly lost = new AbortController()

  /** Stores the last word, and lets go of the lease once all is on disk. */
  private end(store: () => Receipt | undefined): void {
    const finish = async () => {
      try {
        for (const receipt of [this.last, store()]) if (receipt) await this.stored(receipt)
        await this.release(true)
        return undefined
      } catch (error) {
        await this.release(false)
        return error as FactweaveError
      }
    }
    this.ending = Promise.resolve(undefined)
    this.ending = finish()
  }

  private drop(error: FactweaveError, isDone = false): void {
    this.ending ??= this.release(isDone).then(() => error)
    this.lost.abort(error)
    this.controller.abort(error)
  }

  private release(isDone: boolean): Promise<void> {
    for (const stop of this.stops) stop()
    this.stopIdling?.()
    this.thread.branch.endReply(this.taken.claim.lease)
    return this.keeper.release(isDone)
  }

  private watchIdling(ms: number, checks = 0): void {
    const look = () => {
      const count = this.isIdle ? checks + 1 : 0
      this.isIdle = true
      if (count < 4) this.watchIdling(ms, count)
      else this.fail(SILENT)
    }
    this.stopIdling = switchboardOf(this.thread.replica).after(ms / 4, look, true)
  }
}

export function checkLease(leaseMs: number = liveLimits.leaseMs): number {
  const { leastLeaseMs, mostLeaseMs } = liveLimits
  if (!(leaseMs >= leastLeaseMs && leaseMs <= mostLeaseMs))
    fail('invalid_argument', `leaseMs is ${leaseMs}; give ${leastLeaseMs} to ${mostLeaseMs}.`)
  return leaseMs
}

/**
 * Takes the thread's waiting turn, and moves the handle to where its reply goes. Resolves to undefined if nothing waits,
 * or another peer has it. With no server in reach it takes the turn unasked, and a reply made elsewhere is its sibling.
 */
export async function startReply(
  thread: Pick<Thread, 'id' | 'live'>,
  options: StartReplyOptions = {},
): Promise<Reply | undefined> {
  const state = stateOfHandle(thread)
  const { idleMs = IDLE_MS, offline = true, signal, timeoutMs } = checkObject(options, "startReply's options")
  checkSpelling(options, ['leaseMs', 'idleMs', 'offline', 'signal', 'timeoutMs'])
  if (!(idleMs > 0)) fail('invalid_argument', `idleMs is ${idleMs}; give a number above 0.`)
  const leaseMs = checkLease(options.leaseMs)
  const taken = await takeTurn(state, { leaseMs, offline, signal, timeoutMs })
  // With no lease, only this keeps two callers in one process apart.
  const isTaken = switchboardOf(state.replica).streams.get(state.id)?.isOwn
  if (!taken || (isTaken && (taken.claim.isAlone || !state.replica.link.line))) return undefined
  const reply = new HeldReply(state, taken, { leaseMs, idleMs, signal })
  return {
    signal: reply.controller.signal,
    approved: taken.approved,
    write: (piece) => reply.write(piece),
    append: (message, given) => reply.append(message, given),
    finish: (message) => reply.finish(message),
    fail: (reason) => reply.fail(reason),
  }
}
