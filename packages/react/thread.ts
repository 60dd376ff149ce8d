import { useMemo, useSyncExternalStore } from 'react'
import { fail, type Memory, memoize, type Schema } from '../core/index.js'
import { openThread, type Thread, type ThreadMessage, type ThreadOptions } from '../prompt/public.js'

type UseThreadOptions<T extends Schema> = Omit<ThreadOptions<T>, 'shared'> & {
  shared?: readonly ({ readonly space: string } | undefined)[] | undefined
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
  options?: ThreadOptions<T>,
): { thread: Thread<S, T>; messages: readonly ThreadMessage[] }
export function useThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S> | undefined,
  id: string,
  options?: UseThreadOptions<T>,
): { thread: Thread<S, T> | undefined; messages: readonly ThreadMessage[] }
export function useThread(
  memory: Memory | undefined,
  id: string,
  { schema, shared = [] }: UseThreadOptions<Schema> = {},
) {
  if (!Array.isArray(shared)) fail('invalid_argument', 'shared must be a list of memories.')
  const opened = shared.flatMap((one) => one ?? [])
  // A turn prepared without one of its shared memories would lack those facts, so the thread waits for them all.
  const ready = opened.length === shared.length ? memory : undefined
  // React wants a list of dependencies of one length, so the shared memories go in as their serial numbers.
  const sharedKey = opened.map(serialOf).join()
  const thread = useMemo(
    () => ready && openThread(ready, id, { schema, shared: opened }),
    [ready, id, schema, sharedKey],
  )
  const messages = useMessages(thread)
  return useMemo(() => ({ thread, messages }), [thread, messages])
}

let lastSerial = 0
const serialOf = /* @__PURE__ */ memoize(() => ++lastSerial)
