import { asError, type WaitOptions, within } from '../../core/index.js'

/** The result of one of the app's functions, within the caller's signal and timeout. */
export function settle<T>(what: string, run: () => T | Promise<T>, options: WaitOptions): Promise<T> {
  const result = new Promise<T>((resolve) => options.signal?.aborted || resolve(run())).catch((cause) => {
    throw asError(cause, 'callback_failed', `${what} threw`)
  })
  return within(what, result, options)
}
