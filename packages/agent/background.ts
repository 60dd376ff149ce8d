import { type Applied, Emitter, fail, type Replica, startTimer, type WaitOptions, waitUntil } from '../core/index.js'

interface Work {
  /** Starts the next thing that is due, if anything is. Its promise never rejects. */
  next(): Promise<void> | undefined
  /** Hears each change to the ledger. */
  applied(applied: Applied): void
}

const LONGEST_RETRY_MS = 5 * 60_000

/** Does one piece of work at a time, and spaces out its retries, until `stop` or until the memory closes. */
export class BackgroundRunner {
  /** What bounds one call of the app's function. The signal fires at `stop`. */
  readonly limits: { signal: AbortSignal; timeoutMs: number }
  isRunning = false
  private readonly work: Work
  private readonly retryMs: number
  private readonly stopping = new AbortController()
  private readonly progress: Emitter<void>
  private readonly tries = new Map<string, number>()
  private readonly timers = new Map<string, () => void>()
  private readonly subscriptions: (() => void)[]

  constructor(replica: Replica, options: { timeoutMs?: number | undefined; retryMs?: number | undefined }, work: Work) {
    const { ledger, link } = replica
    const { timeoutMs = 120_000, retryMs = 1000 } = options
    if (!(timeoutMs > 0 && retryMs > 0)) fail('invalid_argument', 'timeoutMs and retryMs must be positive.')
    replica.assertOpen()
    this.limits = { signal: this.stopping.signal, timeoutMs }
    this.work = work
    this.retryMs = retryMs
    this.progress = new Emitter(ledger.report)
    this.subscriptions = [
      ledger.subscribe(work.applied),
      link.onStatus(({ connection }) => connection === 'closed' && this.stop()),
    ]
    void this.run()
  }

  get isStopped(): boolean {
    return this.stopping.signal.aborted
  }

  async run(): Promise<void> {
    if (this.isRunning) return
    this.isRunning = true
    // Not inside the write that woke it.
    await undefined
    while (!this.isStopped) {
      const piece = this.work.next()
      if (!piece) break
      await piece
    }
    this.isRunning = false
    this.progress.emit()
  }

  /** Replaces the key's timer. With an infinite delay, it only cancels it. */
  schedule(key: string, ms: number, call: () => void): void {
    this.timers.get(key)?.()
    this.timers.delete(key)
    if (this.isStopped || ms === Number.POSITIVE_INFINITY) return
    const fire = () => {
      this.timers.delete(key)
      call()
    }
    this.timers.set(key, startTimer(ms, fire))
  }

  isScheduled(key: string): boolean {
    return this.timers.has(key)
  }

  /** The wait before the key's next try. It doubles with each call, until `forget`. */
  backOff(key: string): number {
    const count = this.tries.get(key) ?? 0
    this.tries.set(key, count + 1)
    return Math.min(this.retryMs * 2 ** count, LONGEST_RETRY_MS)
  }

  forget(key: string): void {
    this.tries.delete(key)
  }

  async waitFor(what: string, isDone: () => boolean, options?: WaitOptions): Promise<void> {
    const check = () => isDone() || undefined
    await waitUntil(what, check, (wake) => this.progress.subscribe(wake), options)
  }

  stop = (): void => {
    for (const stop of [...this.subscriptions, ...this.timers.values()]) stop()
    this.stopping.abort()
    this.progress.emit()
  }
}
