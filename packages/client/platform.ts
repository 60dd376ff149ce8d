import { type Random, startTimer, systemRandom, type Unsubscribe } from '../core/index.js'

/** What the client takes from its surroundings, so that a test can supply its own. */
export interface Platform {
  /** Measures silences. Unlike the app's `now`, it must keep pace with the timers. */
  now(): number
  random: Random
  /** Returns what cancels the call. One in the background does not keep a process alive. */
  after(ms: number, call: () => void, inBackground?: boolean): Unsubscribe
}

export const systemPlatform: Platform = {
  now: () => Date.now(),
  random: systemRandom,
  after: startTimer,
}

/** Calls `wake` when a browser's network changes, or its page comes back into view. */
export function onBrowserWake(wake: () => void): Unsubscribe {
  const events = ['online', 'offline', 'pageshow', 'visibilitychange']
  const listener = () => globalThis.document?.visibilityState !== 'hidden' && wake()
  const listenerFor = (event: string) => (event === 'visibilitychange' ? listener : wake)
  for (const event of events) globalThis.addEventListener?.(event, listenerFor(event))
  return () => {
    for (const event of events) globalThis.removeEventListener?.(event, listenerFor(event))
  }
}

/** The wait before a retry: anywhere in a window that grows, so that devices which failed together return apart. */
export function backOff({ random }: Platform, failures: number, ceilingMs = 20_000): number {
  return Math.min(1000 * 1.5 ** failures, ceilingMs) * (0.1 + 0.9 * random())
}
