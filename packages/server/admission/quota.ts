import { FactweaveError } from '../../core/index.js'
import type { Limits } from '../limits.js'

/** The size of a space's log, and of the records that its room keeps in memory. */
export interface Sizes {
  readonly storedBytes: number
  readonly loadedBytes: number
}

/** By how much a space is over this share of its limits. Negative while it has room. */
export const excessOf = ({ storedBytes, loadedBytes }: Sizes, limits: Limits, share = 1): number =>
  Math.max(storedBytes - share * limits.spaceBytes, loadedBytes - share * limits.loadedBytes)

export function quotaError({ storedBytes, loadedBytes }: Sizes, limits: Limits): FactweaveError {
  const isOfStored = storedBytes - limits.spaceBytes >= loadedBytes - limits.loadedBytes
  const limit = isOfStored ? `${limits.spaceBytes} bytes` : `${limits.loadedBytes} bytes kept in memory`
  return new FactweaveError('limit_exceeded', `The space is at its limit of ${limit}. Erase or prune some.`)
}
