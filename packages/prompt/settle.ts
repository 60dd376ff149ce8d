import { asError, type WaitOptions, waitUntil } from '../core/index.js'

/** The result of one of the app's functions, within the caller's signal and timeout. */
export async function settle<T>(what: string, run: () => T | Promise<T>, options: WaitOptions): Promise<T> {
  let outcome: (() => { value: T }) | undefined
  let stopped = false
  const start = (wake: () => void) => {
    const finish = (result: typeof outcome) => {
      outcome = result
      if (!stopped) wake()
    }
    if (!options.signal?.aborted) {
      new Promise<T>((resolve) => resolve(run())).then(
        (value) => finish(() => ({ value })),
        (cause) =>
          finish(() => {
            throw asError(cause, 'callback_failed', `${what} threw`)
          }),
      )
    }
    return () => {
      stopped = true
    }
  }
  return (await waitUntil(what, () => outcome?.(), start, options)).value
}
