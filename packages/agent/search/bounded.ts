import type { WaitOptions } from '../../core/index.js'
import { settle } from '../../prompt/index.js'

/** Runs `work` until it ends, the time is up or the caller's signal fires. Its own signal then tells it to stop. */
export async function bounded<T>(
  what: string,
  work: (signal: AbortSignal) => Promise<T>,
  options: WaitOptions,
): Promise<T> {
  const controller = new AbortController()
  try {
    return await settle(what, () => work(controller.signal), options)
  } finally {
    controller.abort()
  }
}
