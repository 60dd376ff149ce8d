import type { Memory, Schema } from '../../core/index.js'
import type { Hub } from '../hub.js'
import { openWithSchema } from '../peer/open-with-schema.js'

export interface WorkerOptions {
  /** Default: the server's, or else each key has the kind of its claims. */
  schema?: Schema | ((space: string) => Schema | undefined) | undefined
  /** Who writes. Default: `assistant`. */
  actor?: string | undefined
}

/** A worker's memory, with its history on demand. */
export function openSpace(
  hub: Hub,
  space: string,
  { schema: given, actor = 'assistant' }: WorkerOptions = {},
): Promise<Memory> {
  const declared = (typeof given === 'function' ? given(space) : given) ?? hub.schemaOf(space)
  return openWithSchema(declared, (schema) => hub.open({ schema, space, actor, history: 'on-demand' }))
}
