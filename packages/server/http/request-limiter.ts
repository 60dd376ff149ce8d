import type { Limits } from '../limits.js'
import { HttpError } from './responses.js'

const tooMany = (what: string) => new HttpError(429, 'limit_exceeded', `${what}. Try again in a second.`)

/** Bounds each actor's rate in a space, and the requests in flight, which count like connections. */
export class RequestLimiter {
  private readonly perSecond: number
  private readonly limits: Pick<Limits, 'connections' | 'connectionsPerSpace'>
  private readonly inFlight = new Map<string, number>()
  private readonly counts = new Map<string, number>()
  private total = 0
  private second = 0

  constructor(perSecond: number, limits: RequestLimiter['limits']) {
    this.perSecond = perSecond
    this.limits = limits
  }

  /** Throws a 429, or returns the function to call when the request ends. */
  enter(space: string, actor: string | undefined, now = Date.now()): () => void {
    const second = Math.floor(now / 1000)
    if (second !== this.second) this.counts.clear()
    this.second = second
    const caller = JSON.stringify([space, actor])
    const count = this.counts.get(caller) ?? 0
    if (count >= this.perSecond) throw tooMany(`One actor may make ${this.perSecond} requests a second in a space`)
    if (this.total >= this.limits.connections || (this.inFlight.get(space) ?? 0) >= this.limits.connectionsPerSpace)
      throw tooMany('Too many requests are in flight')
    this.counts.set(caller, count + 1)
    this.move(space, 1)
    return () => this.move(space, -1)
  }

  private move(space: string, by: number): void {
    const count = (this.inFlight.get(space) ?? 0) + by
    if (count) this.inFlight.set(space, count)
    else this.inFlight.delete(space)
    this.total += by
  }
}
