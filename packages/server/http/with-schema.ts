import {
  createMemory,
  defineSchema,
  inferSchema,
  type Memory,
  Replica,
  replicaOf,
  type Schema,
} from '../../core/index.js'

/** To open a space with, before its claims can say what the keys are. */
export const NO_KEYS: Schema = defineSchema({})

/**
 * The same handle, read by the app's schema or, where there is none, by the kinds of the space's own claims.
 * `ops` gives the kind of each key that is about to be written for the first time.
 */
export function withSchema(memory: Memory, declared: Schema | undefined, ops?: ReadonlyMap<string, string>): Memory {
  const { options, ledger } = replicaOf(memory)
  const schema = declared ?? inferSchema(ledger, '', (key) => ops?.get(key))
  return createMemory(new Replica({ ...options, schema }))
}
