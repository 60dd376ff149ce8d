import { checkFields, fail } from '../../core/index.js'

/** How much history a device keeps when it takes history on demand. */
export interface HistoryCache {
  /** How many of the most recent threads it fetches unasked, so that they open offline. Default 20. */
  threads?: number | undefined
  /** Past this, the threads that were used longest ago leave the device. They stay on the server. Default 16 MiB. */
  bytes?: number | undefined
}

export type Policy = { readonly [Name in keyof HistoryCache]-?: number }

const MOST_THREADS = 1000

export function policyOf(given: HistoryCache = {}): Policy {
  checkFields(given, ['threads', 'bytes'], 'historyCache')
  const { threads = 20, bytes = 16 * 1024 * 1024 } = given
  if (
    !(Number.isInteger(threads) && threads >= 0 && threads <= MOST_THREADS && typeof bytes === 'number' && bytes >= 0)
  )
    fail('invalid_argument', `historyCache needs from 0 to ${MOST_THREADS} threads, and 0 or more bytes.`)
  return { threads, bytes }
}
