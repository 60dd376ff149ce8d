import { useCallback, useEffect, useMemo, useState, useSyncExternalStore } from 'react'
import { asError, type FactweaveError, fail, type Memory, memoize, replicaOf, type Schema } from '../core/index.js'
import {
  heldThread,
  type LoadThreadOptions,
  loadThread,
  openThread,
  type Thread,
  type ThreadMessage,
} from '../prompt/index.js'

/** `Shared` includes undefined where a shared memory may still be opening. */
export type UseThreadOptions<T extends Schema, Shared = { readonly space: string } | undefined> = Omit<
  LoadThreadOptions<T>,
  'signal' | 'timeoutMs' | 'shared'
> & { shared?: readonly Shared[] | undefined }

export interface ThreadView<Handle> {
  /** With history on demand, it is first a handle on what the device holds, and then the one that was loaded. */
  readonly thread: Handle
  readonly messages: readonly ThreadMessage[]
  readonly hasEarlier: boolean
  /** Adds a page of earlier messages. */
  loadEarlier(): void
  /** Whether the thread, or a page that `loadEarlier` asked for, is on its way. */
  readonly isLoading: boolean
  /** Why the last load failed. A thread that failed to load is tried again at each new connection. */
  readonly error: FactweaveError | undefined
}

/** What became of the loads that began with the handle `first`. */
interface Loads {
  readonly first: Thread
  readonly loaded?: Thread | undefined
  readonly isBusy: boolean
  readonly error?: FactweaveError | undefined
}

const NONE: readonly ThreadMessage[] = Object.freeze([])
const subscribeToNothing = () => () => {}

/** The messages of a handle that the app opened itself, on that handle's branch. */
export function useMessages(thread: Pick<Thread, 'messages' | 'subscribe'> | undefined): readonly ThreadMessage[] {
  const get = () => thread?.messages ?? NONE
  return useSyncExternalStore(thread?.subscribe ?? subscribeToNothing, get, get)
}

/** Opens a thread, and follows its messages. `options.schema` must keep its identity between renders. */
export function useThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S>,
  id: string,
  options?: UseThreadOptions<T, { readonly space: string }>,
): ThreadView<Thread<S, T>>
export function useThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S> | undefined,
  id: string,
  options?: UseThreadOptions<T>,
): ThreadView<Thread<S, T> | undefined>
export function useThread(
  memory: Memory | undefined,
  id: string,
  { schema, shared = [], isNew }: UseThreadOptions<Schema> = {},
) {
  if (!Array.isArray(shared)) fail('invalid_argument', 'shared must be a list of memories.')
  const opened = shared.flatMap((one) => one ?? [])
  // A turn prepared without one of its shared memories would lack those facts, so the thread waits for them all.
  const ready = opened.length === shared.length ? memory : undefined
  // React wants a list of dependencies of one length, so the shared memories go in as their serial numbers.
  const sharedKey = opened.map(serialOf).join()
  const options = { schema, shared: opened }
  const isOnDemand = !!ready && !!replicaOf(ready).link.isOnDemand
  const first = useMemo(
    () => ready && (isOnDemand ? heldThread(ready, id, { ...options, isNew }) : openThread(ready, id, options)),
    [ready, id, schema, sharedKey],
  )
  const mustLoad = useMemo(() => isOnDemand && !isNew, [first])
  const [last, setLoads] = useState<Loads>()
  const loads = last?.first === first ? last : undefined
  useEffect(() => {
    if (ready && first && mustLoad) return keepLoading(ready, first, options, setLoads)
    return undefined
  }, [first])

  const thread = loads?.loaded ?? first
  const isLoading = loads?.isBusy ?? (!first || mustLoad)
  const error = loads?.error
  const messages = useMessages(thread)
  const getHasEarlier = () => !!thread?.hasEarlier && (thread !== first || !mustLoad || thread.messages.length > 0)
  const hasEarlier = useSyncExternalStore(thread?.subscribe ?? subscribeToNothing, getHasEarlier, getHasEarlier)
  const loadEarlier = useCallback(() => {
    if (!first || !thread || isLoading || !hasEarlier) return
    const busy = { first, loaded: thread, isBusy: true }
    const end = (error?: FactweaveError) => setLoads((now) => (now === busy ? { ...busy, isBusy: false, error } : now))
    setLoads(busy)
    thread.loadEarlier().then(
      () => end(),
      (cause) => end(failureOf(cause)),
    )
  }, [first, thread, isLoading, hasEarlier])
  return useMemo(
    () => ({ thread, messages, hasEarlier, loadEarlier, isLoading, error }),
    [thread, messages, hasEarlier, loadEarlier, isLoading, error],
  )
}

const failureOf = (cause: unknown) => asError(cause, 'not_loaded', 'The thread could not be loaded')

/** Loads the thread, and after a failure tries again at each new connection. Returns what stops it. */
function keepLoading(
  memory: Memory,
  first: Thread,
  options: UseThreadOptions<Schema, { readonly space: string }>,
  show: (loads: Loads) => void,
) {
  const controller = new AbortController()
  const { signal } = controller
  let hasFailed = false
  let { connection } = memory.status
  const load = () => {
    hasFailed = false
    loadThread(memory, first.id, { ...options, signal }).then(
      (loaded) => signal.aborted || show({ first, loaded, isBusy: false }),
      (cause) => {
        hasFailed = true
        if (!signal.aborted) show({ first, isBusy: false, error: failureOf(cause) })
      },
    )
  }
  const stop = memory.onStatus((status) => {
    const isBack = status.connection === 'connected' && connection !== 'connected'
    connection = status.connection
    if (!isBack || !hasFailed) return
    show({ first, isBusy: true })
    load()
  })
  load()
  return () => {
    stop()
    controller.abort()
  }
}

let lastSerial = 0
const serialOf = /* @__PURE__ */ memoize(() => ++lastSerial)
