import { useMemo } from 'react'
import type { Memory, Schema } from '../core/index.js'
import { openThread, type Thread, type ThreadMessage, type ThreadOptions } from '../prompt/public.js'
import { constant, useReading } from './use-reading.js'

const NONE: readonly ThreadMessage[] = Object.freeze([])

/** The messages of a handle that the app opened itself, on that handle's branch. */
export function useMessages(thread: Pick<Thread, 'messages' | 'subscribe'> | undefined): readonly ThreadMessage[] {
  return useReading(
    () => (thread ? { read: () => thread.messages, subscribe: thread.subscribe, same: Object.is } : constant(NONE)),
    [thread],
  )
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
  options?: ThreadOptions<T>,
): { thread: Thread<S, T> | undefined; messages: readonly ThreadMessage[] }
export function useThread(memory: Memory | undefined, id: string, { schema, shared = [] }: ThreadOptions = {}) {
  // React wants a list of dependencies of one length, so the shared memories go in as their serial numbers.
  const sharedKey = shared.map(serialOf).join()
  const thread = useMemo(() => memory && openThread(memory, id, { schema, shared }), [memory, id, schema, sharedKey])
  return { thread, messages: useMessages(thread) }
}

const serials = new WeakMap<object, number>()
let lastSerial = 0

function serialOf(memory: object): number {
  if (!serials.has(memory)) serials.set(memory, ++lastSerial)
  return serials.get(memory) as number
}
