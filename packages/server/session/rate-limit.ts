/** How many seconds' worth may come at once. */
const BURST_SECONDS = 2

/** A token bucket that can go into debt, so that one large message passes and the next ones wait for it. */
export class RateLimit {
  private readonly perMs: number
  /** When all that was spent will have been earned back. */
  private paidUntil = Number.NEGATIVE_INFINITY

  constructor(perSecond: number) {
    this.perMs = perSecond / 1000
  }

  /** Returns how many milliseconds to wait before spending more. */
  spend(amount: number, now: number): number {
    this.paidUntil = Math.max(this.paidUntil, now) + amount / this.perMs
    return Math.max(0, this.paidUntil - now - BURST_SECONDS * 1000)
  }
}
