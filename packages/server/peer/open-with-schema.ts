import {
  createMemory,
  defineSchema,
  getOrAdd,
  inferSchema,
  type Ledger,
  type Memory,
  Replica,
  replicaOf,
  type Schema,
} from '../../core/index.js'

const NO_KEYS = defineSchema({})

/** Handles share their caches only where they share a schema. */
const inferred = new WeakMap<Ledger, Schema>()

function schemaFor(ledger: Ledger, ops: ReadonlyMap<string, string>): Schema {
  const hasNoKind = (key: string) => ledger.claims('', key).every((claim) => claim.op === 'retract')
  if ([...ops.keys()].some(hasNoKind)) return inferSchema(ledger, '', (key) => ops.get(key))
  return getOrAdd(inferred, ledger, () => inferSchema(ledger))
}

/**
 * Opens a memory with the app's schema or, where there is none, with the kinds of the space's own claims.
 * `ops` gives the kind of each key that is about to be written for the first time.
 */
export async function openWithSchema(
  declared: Schema | undefined,
  open: (schema: Schema) => Promise<Memory>,
  ops: ReadonlyMap<string, string> = new Map(),
): Promise<Memory> {
  if (declared) return open(declared)
  const { options, ledger } = replicaOf(await open(NO_KEYS))
  return createMemory(new Replica({ ...options, schema: schemaFor(ledger, ops) }))
}
