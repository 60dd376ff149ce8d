import { type WaitOptions, waitUntil } from '../../core/index.js'

/** Runs `work` until it ends, the time is up or the caller's signal fires. Its own signal then tells it to stop. */
export async function bounded<T>(
  what: string,
  work: (signal: AbortSignal) => Promise<T>,
  options: WaitOptions,
): Promise<T> {
  const controller = new AbortController()
  let running: Promise<T> | undefined
  let settled: true | undefined
  const start = (wake: () => void) => {
    const settle = () => {
      settled = true
      wake()
    }
    if (!options.signal?.aborted) running = work(controller.signal)
    running?.then(settle, settle)
    return () => controller.abort()
  }
  await waitUntil(what, () => settled, start, options)
  return running as Promise<T>
}
