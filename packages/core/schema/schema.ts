import type { ZodType } from 'zod'
import { asError, fail, quote } from '../base/errors.js'
import { canonical, isObject, type Json, sameJson } from '../base/json.js'
import { checkSpelling } from '../base/spelling.js'
import { checkName } from '../format/ids.js'
import type { Declaration, Declarations, Schema } from './declaration.js'
import type { Reader } from './reader.js'

/** Returns true when the state is sound; otherwise false, or what is wrong. */
export type Invariant<S extends Schema = Schema> = (state: Reader<S>) => boolean | string

export function defineSchema<const D extends Declarations>(
  keys: D,
  options: { invariants?: Record<string, Invariant<Schema<D>>> } = {},
): Schema<D> {
  if (!isObject(keys)) fail('invalid_schema', 'defineSchema takes an object of keys and their declarations.')
  checkSpelling(options, ['invariants'])
  const exact = new Map<string, Declaration>()
  const patterns: { prefix: string; declaration: Declaration }[] = []
  for (const [key, declaration] of Object.entries<Declaration>(keys)) {
    checkName(key, 'A key')
    if (!declaration?.rule) fail('invalid_schema', `Declare ${quote(key)} with a merge rule, such as fact(z.string()).`)
    if (key.slice(0, -1).includes('*')) fail('invalid_schema', `In ${quote(key)}, * may stand only at the end.`)
    if (key.endsWith('*')) patterns.push({ prefix: key.slice(0, -1), declaration })
    else exact.set(key, declaration)
  }
  for (const [name, check] of Object.entries(options.invariants ?? {})) {
    if (typeof check !== 'function' || check.constructor.name === 'AsyncFunction')
      fail('invalid_schema', `The invariant ${quote(name)} must be a synchronous function.`)
  }
  patterns.sort((a, b) => b.prefix.length - a.prefix.length)
  return {
    keys,
    declarationOf: (key) => exact.get(key) ?? patterns.find(({ prefix }) => key.startsWith(prefix))?.declaration,
    invariants: Object.entries(options.invariants ?? {}) as unknown as Schema['invariants'],
  }
}

function parse(type: ZodType, key: string, value: Json) {
  try {
    return type.safeParse(value)
  } catch (cause) {
    throw asError(cause, 'invalid_schema', `The type of ${quote(key)} threw; it must be synchronous`)
  }
}

/** The JSON to store for a write: the type's output, which readers must also find valid. */
export function checkValue({ type }: Declaration, key: string, input: unknown): Json {
  const json = typeof input === 'string' ? input : canonical(input, `The value for ${quote(key)}`)
  if (!type) return json
  const result = parse(type, key, json)
  if (!result.success) {
    const issues = result.error.issues
      .slice(0, 3)
      .map(({ path, message }) => (path.length ? `${path.join('.')}: ` : '') + message)
    fail('invalid_value', `The value for ${quote(key)} does not fit its type. ${issues.join('; ')}`)
  }
  if (result.data === json) return json
  const output = canonical(result.data, `The parsed value for ${quote(key)}`)
  if (!sameJson(output, json) && !parse(type, key, output).success) {
    fail('invalid_schema', `The type of ${quote(key)} rejects its own output; transform the value before you write it.`)
  }
  return output
}

export function fitsType({ type }: Declaration, value: Json | undefined): boolean {
  try {
    return value !== undefined && (!type || type.safeParse(value).success)
  } catch {
    // A refinement that throws on another app version's value must not break every read.
    return false
  }
}
