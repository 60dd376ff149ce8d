import {
  asError,
  checkName,
  checkObject,
  checkSpelling,
  fail,
  type Memory,
  type WaitOptions,
  within,
} from '../../core/index.js'
import type { Hub } from '../hub.js'
import type { Due } from '../store/services.js'
import { openSpace, type WorkerOptions } from './open-space.js'

export interface FeedChange {
  readonly space: string
  /** Aborts when the feed closes. */
  readonly signal: AbortSignal
  /** Has the space come again within this time, also if it does not change. */
  again(ms: number): void
  /** Opens the space, with its history on demand. Close it when you are done. */
  open(options?: WorkerOptions): Promise<Memory>
}

export interface FeedOptions {
  /** How many spaces this node handles at once. Default 16. */
  concurrency?: number | undefined
}

export interface Feed {
  /** Stops this node's part in the feed, once its handlers have returned. The feed keeps its place. */
  close(options?: WaitOptions): Promise<void>
  /** Closes it, and has the store forget it. Until then, every write notes its space for the feed. */
  remove(): Promise<void>
}

/** For the server's own feeds. */
interface Pace {
  holdMs?: number
  pollMs?: number
  /** A space comes no sooner than its handler's `again` said, however it changes. */
  rests?: boolean
}

/** A space that a dead node had taken is free again after this long. */
export const HOLD_MS = 5000
/** Finds what no hint told of, and what others have let go. */
const POLL_MS = 1000
const FIRST_RETRY_MS = 1000
const LAST_RETRY_MS = 300_000

export function checkConcurrency(concurrency: number): number {
  if (!Number.isInteger(concurrency) || concurrency < 1)
    fail('invalid_argument', `concurrency is ${concurrency}; give a whole number, 1 or more.`)
  return concurrency
}

/** One node's part in a named feed. It hands each changed space to the handler at least once, on one node at a time. */
export class FeedRunner implements Feed {
  /** The spaces whose handlers are running, and all the work that closing waits for. */
  private readonly running = new Set<string>()
  private readonly work = new Set<Promise<unknown>>()
  /** The wait before the next try, for each space whose handler threw here. */
  private readonly delays = new Map<string, number>()
  private readonly stopping = new AbortController()
  private readonly timers = new Set<() => void>()
  private taking: Promise<void> | undefined
  private isWanted = false
  private isAdded = false
  private readonly host: Hub
  private readonly name: string
  private readonly handle: (change: FeedChange) => unknown
  private readonly concurrency: number
  private readonly holdMs: number
  private readonly pollMs: number
  private readonly rests: boolean

  constructor(host: Hub, name: string, handle: FeedRunner['handle'], options: FeedOptions = {}, pace: Pace = {}) {
    const { holdMs = HOLD_MS, pollMs = Math.min(POLL_MS, holdMs / 5), rests = false } = pace
    checkSpelling(checkObject(options, "feed's options, such as { concurrency },"), ['concurrency'])
    if (typeof handle !== 'function') fail('invalid_argument', 'A feed needs a function to handle each space.')
    this.host = host
    this.name = checkName(name, "A feed's name")
    this.handle = handle
    this.concurrency = checkConcurrency(options.concurrency ?? 16)
    this.holdMs = holdMs
    this.pollMs = pollMs
    this.rests = rests
    this.poll()
  }

  get signal(): AbortSignal {
    return this.stopping.signal
  }

  readonly wake = (): void => {
    this.isWanted = true
    if (!this.signal.aborted) this.taking ??= this.take()
  }

  async close(options?: WaitOptions): Promise<void> {
    this.stopping.abort()
    for (const cancel of this.timers) cancel()
    const done = Promise.resolve(this.taking).then(() => Promise.all(this.work))
    await within("the feed's handlers", done, options)
  }

  async remove(): Promise<void> {
    await this.close()
    await this.host.services.feeds.remove(this.name)
  }

  private after(ms: number, call: () => void): () => void {
    if (this.signal.aborted) return () => {}
    const stop = this.host.clock.after(ms, () => {
      cancel()
      call()
    })
    const cancel = () => {
      stop()
      this.timers.delete(cancel)
    }
    this.timers.add(cancel)
    return cancel
  }

  private poll(): void {
    this.after(this.pollMs, () => this.poll())
    this.wake()
  }

  private report(space: string | undefined, cause: unknown, what: string): void {
    if (!this.signal.aborted) this.host.emit({ type: 'error', space, error: asError(cause, 'callback_failed', what) })
  }

  private async take(): Promise<void> {
    const { services, clock } = this.host
    try {
      await (this.isAdded || services.feeds.add(this.name))
      this.isAdded = true
      while (this.isWanted && !this.signal.aborted && this.running.size < this.concurrency) {
        this.isWanted = false
        const room = this.concurrency - this.running.size
        const taken = await services.feeds.take(this.name, clock.now(), clock.now() + this.holdMs, room)
        // One that is running here has outlasted its hold, and stays due if it has changed since.
        for (const due of taken.filter(({ space }) => !this.running.has(space))) {
          const work: Promise<unknown> = this.run(due).then(() => this.work.delete(work))
          this.work.add(work)
        }
        this.isWanted ||= taken.length === room
      }
    } catch (cause) {
      this.report(undefined, asError(cause, 'storage_failed', 'The feed could not be read'), '')
    }
    this.taking = undefined
  }

  private async run(due: Due): Promise<void> {
    const { services, clock } = this.host
    const { space } = due
    this.running.add(space)
    let againAt: number | undefined
    const again = (ms: number) => {
      if (!(ms >= 0 && Number.isFinite(ms))) fail('invalid_argument', `again takes 0 or more milliseconds, not ${ms}.`)
      againAt = Math.min(againAt ?? Number.POSITIVE_INFINITY, clock.now() + ms)
    }
    const hold = () => {
      services.feeds.hold(this.name, space, clock.now() + this.holdMs).catch(() => {})
      stopHolding = this.after(this.holdMs / 4, hold)
    }
    let stopHolding = this.after(this.holdMs / 4, hold)
    try {
      await this.handle({ space, signal: this.signal, again, open: (options) => openSpace(this.host, space, options) })
      this.delays.delete(space)
    } catch (cause) {
      const delay = this.delays.get(space) ?? FIRST_RETRY_MS
      this.delays.delete(space)
      if (!(await this.host.lives.isDeleted(space))) {
        this.delays.set(space, Math.min(2 * delay, LAST_RETRY_MS))
        this.report(space, cause, `The handler of the feed "${this.name}" threw`)
        again(delay)
      }
    }
    stopHolding()
    // It may have cut its work short.
    if (this.signal.aborted) again(0)
    this.running.delete(space)
    // If this fails, the hold runs out and the space comes again.
    await services.feeds.finish(this.name, due, againAt, this.rests).catch(() => {})
    if (againAt !== undefined && againAt - clock.now() < 2 * POLL_MS) this.after(againAt - clock.now() + 1, this.wake)
    this.wake()
  }
}
