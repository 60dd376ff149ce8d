import { useCallback, useSyncExternalStore } from 'react'
import type { Memory, Status } from '../core/index.js'

const OPENING: Status = Object.freeze({
  connection: 'connecting',
  unsaved: 0,
  unsent: 0,
  lastError: undefined,
  covered: undefined,
  coveredAt: undefined,
})

/** The sync status, or one field of it. The whole changes at each heartbeat, so name the field that you show. */
export function useStatus(memory: Pick<Memory, 'status' | 'onStatus'> | undefined): Status
export function useStatus<Field extends keyof Status>(
  memory: Pick<Memory, 'status' | 'onStatus'> | undefined,
  field: Field,
): Status[Field]
export function useStatus(memory: Pick<Memory, 'status' | 'onStatus'> | undefined, field?: keyof Status): unknown {
  const subscribe = useCallback((listener: () => void) => memory?.onStatus(listener) ?? (() => {}), [memory])
  const pick = (status: Status) => (field ? status[field] : status)
  // A server's connection says nothing of the browser's, so both sides of hydration read the same constant.
  return useSyncExternalStore(
    subscribe,
    () => pick(memory?.status ?? OPENING),
    () => pick(OPENING),
  )
}
