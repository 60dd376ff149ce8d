/** Timers overflow past this, and fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1

/**
 * Calls back once, and returns what cancels the call. A delay of over 24 days ends early, so check the time again.
 * A timer in the background does not keep a process alive.
 */
export function startTimer(ms: number, call: () => void, inBackground = false): () => void {
  const timer = setTimeout(call, Math.min(ms, LONGEST_TIMER_MS))
  if (inBackground) (timer as { unref?(): void }).unref?.()
  return () => clearTimeout(timer)
}
