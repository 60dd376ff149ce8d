import {
  asError,
  checkObject,
  checkSpelling,
  fail,
  liveLimits,
  type Memory,
  type WaitOptions,
  within,
} from '../../core/index.js'
import { dueTurnOf, loadThread } from '../../prompt/index.js'
import type { Hub } from '../hub.js'
import type { Asked } from '../live/leases.js'
import { checkConcurrency, type Feed, type FeedChange, FeedRunner, HOLD_MS } from './feed-runner.js'
import { openSpace, type WorkerOptions } from './open-space.js'

export interface AskedThread {
  /** With its history on demand. It is closed once the handler has returned. */
  readonly memory: Memory
  readonly threadId: string
  /** Aborts when this node stops answering. Give it to `startReply`, so that another takes over at once. */
  readonly signal: AbortSignal
}

export interface AnswerOptions extends WorkerOptions {
  /** How many threads this node answers at once. The rest wait, or go to another node. Default 64. */
  concurrency?: number | undefined
  /** The `leaseMs` that the handler gives `startReply`, if that is less than the default. */
  leaseMs?: number | undefined
}

const FEED = 'factweave:replies'
/** How soon to look again at a thread that someone has, as they may let go of it without writing. */
const LOOK_AGAIN_MS = 2000
const FIRST_REST_MS = 250
const LAST_REST_MS = 60_000

/** Follows the feed, and has a handler answer each thread that waits. */
export class Answering implements Feed {
  private readonly runner: FeedRunner
  /** By space and thread. */
  private readonly running = new Map<string, Promise<void>>()
  /** Threads on which the last try got nowhere. */
  private readonly resting = new Map<string, { asks: string; until: number; ms: number }>()
  /** Threads that changed while they were being dealt with. */
  private readonly changed = new Set<string>()
  private readonly hub: Hub
  private readonly handle: (asked: AskedThread) => unknown
  private readonly options: AnswerOptions
  private readonly concurrency: number
  private readonly leaseMs: number

  constructor(hub: Hub, handle: Answering['handle'], options: AnswerOptions = {}) {
    hub.assertOpen()
    checkObject(options, "answer's options, such as { concurrency },")
    checkSpelling(options, ['schema', 'actor', 'concurrency', 'leaseMs'])
    if (typeof handle !== 'function') fail('invalid_argument', 'answer needs a function to handle each thread.')
    this.hub = hub
    this.handle = handle
    this.options = options
    this.concurrency = checkConcurrency(options.concurrency ?? 64)
    this.leaseMs = Math.max(options.leaseMs ?? liveLimits.leaseMs, liveLimits.leastLeaseMs)
    const holdMs = Math.min(HOLD_MS, this.leaseMs / 2)
    this.runner = new FeedRunner(hub, FEED, (change) => this.look(change), {}, { holdMs })
  }

  get signal(): AbortSignal {
    return this.runner.signal
  }

  wake(): void {
    this.runner.wake()
  }

  async close(options?: WaitOptions): Promise<void> {
    const done = this.runner.close().then(() => Promise.all(this.running.values()))
    await within('the replies under way', done, options)
  }

  async remove(): Promise<void> {
    await this.close()
    await this.runner.remove()
  }

  /** The space stays in the feed for as long as any thread of it may be owed a reply, so another node finds it too. */
  private async look({ space, again, signal }: Omit<FeedChange, 'open'>): Promise<void> {
    const { hub, running } = this
    for (const asked of await hub.leases.asked(space)) {
      const name = JSON.stringify([space, asked.thread])
      const now = hub.clock.now()
      const restsFor = (this.restOf(name, asked)?.until ?? 0) - now
      const heldFor = asked.heldUntil - now
      again(restsFor > 0 ? restsFor : Math.min(LOOK_AGAIN_MS, heldFor > 0 ? heldFor : this.leaseMs / 2))
      if (restsFor > 0 || heldFor > 0) continue
      while (running.size >= this.concurrency && !running.has(name)) await Promise.race(running.values())
      if (signal.aborted) return
      if (running.has(name)) this.changed.add(name)
      else running.set(name, this.run(space, asked, name))
    }
  }

  private restOf(name: string, { asks }: Asked) {
    const rest = this.resting.get(name)
    return rest?.asks === asks.join() ? rest : undefined
  }

  private async run(space: string, asked: Asked, name: string): Promise<void> {
    const { hub, resting } = this
    const isSettled = await this.answer(space, asked).catch(async (cause) => {
      if (await hub.lives.isDeleted(space)) return true
      const error = asError(cause, 'callback_failed', 'A thread could not be answered')
      if (!this.signal.aborted) hub.emit({ type: 'error', space, error })
      return false
    })
    const ms = Math.min(2 * (this.restOf(name, asked)?.ms ?? FIRST_REST_MS / 2), LAST_REST_MS)
    const now = hub.clock.now()
    for (const [other, { until }] of resting) if (now - until > LAST_REST_MS) resting.delete(other)
    if (isSettled) resting.delete(name)
    else resting.set(name, { asks: asked.asks.join(), until: now + ms, ms })
    this.running.delete(name)
    // If either of these fails, the feed brings the space again a little later.
    const hasChanged = this.changed.delete(name)
    if (this.signal.aborted) await hub.services.feeds.finish(FEED, { space, seq: -1 }, 0).catch(() => {})
    else if (hasChanged) this.look({ space, signal: this.signal, again() {} }).catch(() => {})
  }

  /** False if the handler left the turn as it was. */
  private async answer(space: string, { thread: threadId, asks }: Asked): Promise<boolean> {
    const { hub, signal } = this
    const memory = await openSpace(hub, space, this.options)
    try {
      const thread = await loadThread(memory, threadId)
      for (let last: string | undefined; ; ) {
        // What ended the turn may not be on disk yet, and the next question may have come through another node.
        await memory.sync()
        const turn = dueTurnOf(thread)
        if (!turn) break
        if (turn === last || signal.aborted) return false
        last = turn
        await this.handle({ memory, threadId, signal })
      }
      await hub.leases.settle(space, asks)
      return true
    } finally {
      await memory.close()
    }
  }
}
