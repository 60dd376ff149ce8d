import { z } from 'zod'
import {
  type AnyMemory,
  checkName,
  createMemory,
  type Declaration,
  defineSchema,
  type Memory,
  replicaOf,
  type Schema,
  set,
} from '../core/index.js'

let freeForm: ReturnType<typeof defineFreeForm> | undefined
const defineFreeForm = () => defineSchema({ memories: set(z.string()) })

/** For whoever has declared no keys: one set of free-form memories. */
export function freeFormSchema() {
  freeForm ??= defineFreeForm()
  return freeForm
}

/**
 * What one character remembers by itself. It lies in the user's space, apart from the user's own keys and from every other
 * persona's, and shares that memory's connection and storage. Without a schema it has the set `memories`.
 */
export function persona<S extends Schema = Schema<{ memories: Declaration<'set', readonly string[], string> }>>(
  memory: AnyMemory,
  name: string,
  schema?: S,
): Memory<S> {
  const scope = `persona:${checkName(name, "A persona's name")}`
  return createMemory<S>(replicaOf(memory).scoped(scope, schema ?? freeFormSchema()))
}
