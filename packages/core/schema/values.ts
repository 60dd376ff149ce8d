// Values against their declared types: on the way in, and on the way out.

import type { ZodType } from 'zod'
import { asError, fail, quote } from '../base/errors.js'
import { canonical, isObject, type Json, sameJson } from '../base/json.js'
import type { StoredRecord } from '../format/record.js'
import type { Declaration, Rule } from './declaration.js'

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

export function fitsType({ type }: Pick<Declaration, 'type'>, value: Json | undefined): boolean {
  try {
    return value !== undefined && (!type || type.safeParse(value).success)
  } catch {
    // A refinement that throws on another app version's value must not break every read.
    return false
  }
}

/** The member to remove or erase. A held one may have fields from another version, which the type would strip. */
export function memberFrom(declaration: Declaration, key: string, input: unknown, isHeld: (member: Json) => unknown) {
  const [parsed, given] = [checkValue(declaration, key, input), canonical(input)]
  return sameJson(parsed, given) || isHeld(parsed) || !isHeld(given) ? parsed : given
}

export const readsOp = (rule: Rule, op: string): boolean => (rule.reads ?? rule.ops).includes(op)

/** Whether the value of a claim, whose operation the key reads, is one of the key's type. */
export function fitsClaim(declaration: Declaration, { op, value }: Pick<StoredRecord, 'op' | 'value'>): boolean {
  if (op === 'increment') return Number.isSafeInteger(value)
  if (op === 'max' || op === 'min') return typeof value === 'number'
  if (op === 'set' && declaration.kind === 'set') return value !== undefined
  return (op !== 'set' && op !== 'add' && op !== 'append') || fitsType(declaration, value)
}

const CHANGES_VALUES = /^(default|prefault|catch|pipe|transform|success)$/

/** Whether parsing can give a value of the type for one that is not, as a default or a coercion does. In doubt, it can. */
export function changesValues(type: ZodType): boolean {
  const seen = new Set<unknown>()
  const changes = (node: unknown): boolean => {
    if (typeof node !== 'object' || !node || seen.has(node)) return false
    seen.add(node)
    const def = (node as { _zod?: { def: Record<string, unknown> } })._zod?.def
    if (!def) return node === type || Object.values(node).some(changes)
    const inner = typeof def.getter === 'function' ? def.getter() : def
    return !!def.coerce || CHANGES_VALUES.test(String(def.type)) || changes(inner)
  }
  try {
    return changes(type)
  } catch {
    // A recursive type may name one that is not defined yet.
    return true
  }
}

/** Where zod keeps the parts of a type. */
interface Parts extends Partial<Record<'innerType' | 'out' | 'element' | 'valueType', ZodType>> {
  shape?: Record<string, ZodType>
  items?: ZodType[]
  options?: ZodType[]
  getter?(): ZodType
}

const kindOf = (value: unknown) => (Array.isArray(value) ? 'array' : value === null || typeof value)

/**
 * What is stored has been through a type already, though perhaps another version's. So a part of it takes the parsed
 * value only if the type cannot have given it. A transform then never runs on its own output.
 */
function settled(type: ZodType | undefined, stored: unknown, parsed: unknown): unknown {
  if (sameJson(stored as Json, parsed as Json) || !fitsType({ type }, stored as Json)) return parsed
  const def = (type?._zod?.def ?? {}) as Parts
  const inner =
    def.innerType ?? def.out ?? def.getter?.() ?? def.options?.find((type) => fitsType({ type }, stored as Json))
  if (inner) return settled(inner, stored, parsed)
  if (isObject(stored) && isObject(parsed)) {
    const fields = Object.entries(parsed).map(([name, field]) => [
      name,
      settled(def.shape?.[name] ?? def.valueType, stored[name], field),
    ])
    return { ...stored, ...Object.fromEntries(fields) }
  }
  if (Array.isArray(stored) && Array.isArray(parsed) && stored.length === parsed.length)
    return parsed.map((item, index) => settled(def.items?.[index] ?? def.element, stored[index], item))
  return parsed === undefined || parsed === null || kindOf(stored) === kindOf(parsed) ? stored : parsed
}

/** A stored value as a value of the declared type. Throws if it is none. */
export function readValue({ type }: Declaration, stored: Json): Json {
  const value = type ? settled(type, stored, type.parse(stored)) : stored
  // As with a write, the type must take its own output.
  if (value !== stored) type?.parse(value)
  return canonical(value)
}
