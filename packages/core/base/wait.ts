import { asError, FactweaveError, fail } from './errors.js'
import { LONGEST_TIMER_MS } from './timer.js'

export interface WaitOptions {
  signal?: AbortSignal | undefined
  timeoutMs?: number | undefined
}

export type Unsubscribe = () => void

/**
 * Calls `check` now and at each signal from `subscribe`, until it returns something or throws.
 * `what` completes the sentence "Timed out waiting for …".
 */
export function waitUntil<T>(
  what: string,
  check: () => T | undefined,
  subscribe: (wake: () => void) => Unsubscribe,
  { signal, timeoutMs = Number.POSITIVE_INFINITY }: WaitOptions = {},
): Promise<T> {
  return new Promise((resolve, reject) => {
    if (!(timeoutMs >= 0)) fail('invalid_argument', `timeoutMs is ${timeoutMs}; give 0 or more.`)
    const stop = (error?: unknown) => {
      unsubscribe()
      clearTimeout(timer)
      signal?.removeEventListener('abort', wake)
      if (error) reject(error)
    }
    const wake = () => {
      try {
        if (signal?.aborted)
          throw new FactweaveError('aborted', `Stopped waiting for ${what}.`, { cause: signal.reason })
        const result = check()
        if (result === undefined) return
        stop()
        resolve(result)
      } catch (error) {
        stop(error)
      }
    }
    const expire = () => stop(new FactweaveError('timeout', `Timed out after ${timeoutMs} ms waiting for ${what}.`))
    const timer = timeoutMs <= LONGEST_TIMER_MS ? setTimeout(expire, timeoutMs) : undefined
    const unsubscribe = subscribe(wake)
    signal?.addEventListener('abort', wake)
    wake()
  })
}

/** Stops waiting for `work` at the caller's signal or timeout. The work itself goes on. */
export async function within<T>(what: string, work: Promise<T>, options?: WaitOptions): Promise<T> {
  let isSettled = false
  let wake: (() => void) | undefined
  const settled = () => {
    isSettled = true
    wake?.()
  }
  work.then(settled, settled)
  const subscribe = (listener: () => void) => {
    wake = listener
    return () => {
      wake = undefined
    }
  }
  await waitUntil(what, () => isSettled || undefined, subscribe, options)
  return work
}

/** The result of one of the app's functions, within the caller's signal and timeout. */
export function callWithin<T>(what: string, run: () => T | Promise<T>, options: WaitOptions): Promise<T> {
  const result = new Promise<T>((resolve) => options.signal?.aborted || resolve(run())).catch((cause) => {
    throw asError(cause, 'callback_failed', `${what} threw`)
  })
  return within(what, result, options)
}

/** Runs `work` until it ends, the time is up or the caller's signal fires. Its own signal then tells it to stop. */
export async function bounded<T>(
  what: string,
  work: (signal: AbortSignal) => Promise<T>,
  options: WaitOptions,
): Promise<T> {
  const controller = new AbortController()
  try {
    return await callWithin(what, () => work(controller.signal), options)
  } finally {
    controller.abort()
  }
}

export async function closing<Resource extends { close(): Promise<void> }, T>(
  resource: Resource,
  work: (resource: Resource) => Promise<T>,
): Promise<T> {
  try {
    return await work(resource)
  } finally {
    await resource.close()
  }
}
