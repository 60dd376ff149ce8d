import {
  createMemory,
  defineSchema,
  inferSchema,
  type Memory,
  Replica,
  replicaOf,
  type Schema,
} from '../../core/index.js'

/**
 * Opens a memory with the app's schema or, where there is none, with the kinds of the space's own claims.
 * `ops` gives the kind of each key that is about to be written for the first time.
 */
export async function openWithSchema(
  declared: Schema | undefined,
  open: (schema: Schema) => Promise<Memory>,
  ops?: ReadonlyMap<string, string>,
): Promise<Memory> {
  if (declared) return open(declared)
  const { options, ledger } = replicaOf(await open(defineSchema({})))
  return createMemory(new Replica({ ...options, schema: inferSchema(ledger, '', (key) => ops?.get(key)) }))
}
