import { startTimer } from '../core/index.js'

/** Time, passed in so that a simulation can run the server in virtual time. */
export interface Clock {
  now(): number
  /** Calls back once, and returns a function that cancels the call. */
  after(ms: number, callback: () => void): () => void
}

/** Its timers never keep the process alive. A very long one fires early, so check the time again. */
export const systemClock: Clock = {
  now: () => Date.now(),
  after: (ms, callback) => startTimer(ms, callback, true),
}
