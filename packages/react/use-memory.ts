import { startTransition, useEffect, useState } from 'react'
import { asError, type FactweaveError, type Memory, type Schema } from '../core/index.js'

export interface Opened<S extends Schema> {
  /** Undefined on the server, and until the device's data is loaded. */
  readonly memory?: Memory<S> | undefined
  readonly error?: FactweaveError | undefined
}

const OPENING = Object.freeze({})

/** Opens a memory after mounting, and closes it on unmounting or when `key`, such as the user's id, changes. */
export function useMemory<S extends Schema>(open: () => Promise<Memory<S>>, key?: string): Opened<S> {
  const [state, setState] = useState<{ key: string | undefined; opened: Opened<S> }>()
  useEffect(() => {
    let isWanted = true
    // The wait lets StrictMode's trial mount end before it has opened anything.
    const opening = Promise.resolve().then(() => (isWanted ? open() : undefined))
    // An urgent update would make React throw away any server HTML below that has yet to hydrate.
    const show = (opened: Opened<S>) => isWanted && startTransition(() => setState({ key, opened }))
    opening.then(
      (memory) => show({ memory }),
      (cause) => show({ error: asError(cause, 'callback_failed', 'Opening the memory failed') }),
    )
    return () => {
      isWanted = false
      setState(undefined)
      opening.then(
        (memory) => memory?.close(),
        () => {},
      )
    }
  }, [key])
  // One user's memory must not show for a render under the next user's key.
  return state && state.key === key ? state.opened : OPENING
}
