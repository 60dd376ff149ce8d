// What every integration needs from the memory that an app hands it.
import {
  type AnyMemory,
  type Declarations,
  defineSchema,
  FactweaveError,
  type Receipt,
  Replica,
  replicaOf,
  type Schema,
  type Source,
  type WaitOptions,
} from '../core/index.js'

/** A schema that asks `first`, and then `second`. It has no invariants. */
export function layered(first: Schema, second: Schema): Schema {
  return {
    keys: { ...second.keys, ...first.keys },
    declarationOf: (key) => first.declarationOf(key) ?? second.declarationOf(key),
    lineageOf:
      (first.lineageOf || second.lineageOf) &&
      ((key) => first.lineageOf?.(key) ?? (first.declarationOf(key) ? undefined : second.lineageOf?.(key))),
    invariants: [],
  }
}

/** The same records with more keys declared, so that an integration works whatever the app's schema says. */
export function withKeys(memory: AnyMemory, keys: Declarations, source: Source): Replica {
  const { options } = replicaOf(memory)
  return new Replica({ ...options, source, schema: layered(defineSchema(keys), options.schema) })
}

/** Hosts take an answer to mean "stored", so it waits for the disk, or else the server, where there is one. */
export async function durable(receipt: Receipt, { signal, timeoutMs = 60_000 }: WaitOptions = {}): Promise<void> {
  try {
    await receipt.saved({ signal, timeoutMs })
  } catch (error) {
    if (!(error instanceof FactweaveError && error.code === 'no_storage')) throw error
  }
}

/** The rest of each key that starts with `prefix`. */
export function namesUnder(keys: Iterable<string>, prefix: string): string[] {
  return [...keys].filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length))
}
