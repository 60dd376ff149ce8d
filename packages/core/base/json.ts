import { fail, quote } from './errors.js'
import { limits } from './limits.js'

export type Json = null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json }

/** Orders by UTF-16 code unit, which unlike `localeCompare` is the same on every engine. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/**
 * A deep, frozen copy with object keys in one order. Throws on whatever JSON would change
 * silently; `what` names the value in the message.
 */
export function canonical(value: unknown, what = 'The value', mostNodes: number = limits.recordBytes): Json {
  if (typeof value === 'string') return value
  const parents: unknown[] = []
  const path: (string | number)[] = []
  let nodes = 0
  const refuse = (found: string): never =>
    fail('invalid_value', `${what} holds ${found}${path.length ? ` at ${quote(path.join('.'))}` : ''}; use plain JSON.`)

  const child = (name: string | number, node: unknown): Json => {
    path.push(name)
    const result = copy(node)
    path.pop()
    return result
  }

  const copy = (node: unknown): Json => {
    // Shared references can make a small object expand without end.
    if (++nodes > mostNodes) fail('limit_exceeded', `${what} holds over ${mostNodes} values.`)
    if (node === null || typeof node === 'string' || typeof node === 'boolean') return node
    if (typeof node === 'number') return Number.isFinite(node) ? node + 0 : refuse(String(node))
    if (typeof node !== 'object') return refuse(node === undefined ? 'undefined' : `a ${typeof node}`)
    if (parents.includes(node)) refuse('a cycle')
    if (parents.push(node) > limits.depth) fail('limit_exceeded', `${what} nests deeper than ${limits.depth} levels.`)
    let result: Json
    if (Array.isArray(node)) result = Array.from(node, (item, index) => child(index, item))
    else {
      const prototype = Object.getPrototypeOf(node)
      if (prototype && Object.getPrototypeOf(prototype)) refuse(`a ${prototype.constructor?.name ?? 'class instance'}`)
      const fields = Object.entries(node).filter((field) => field[1] !== undefined)
      fields.sort((a, b) => compareText(a[0], b[0]))
      result = Object.fromEntries(fields.map(([name, field]) => [name, child(name, field)]))
    }
    parents.pop()
    return Object.freeze(result)
  }
  return copy(value)
}

/** The text by which values are compared and set members are identified. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(canonical(value))
}

export function sameJson(a: Json | undefined, b: Json | undefined): boolean {
  return a === b || (typeof a === 'object' && typeof b === 'object' && canonicalJson(a) === canonicalJson(b))
}

/** Freezes parsed JSON in place. False if it nests too deep, or a number overflowed in parsing. */
export function freezeJson(value: unknown, depth: number = limits.depth): boolean {
  if (typeof value !== 'object' || value === null) return typeof value !== 'number' || Number.isFinite(value)
  return depth > 0 && Object.values(Object.freeze(value)).every((child) => freezeJson(child, depth - 1))
}

/** The UTF-8 length of well-formed text. */
export function byteLength(text: string): number {
  let bytes = text.length
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index)
    if (unit > 0x7f) bytes += unit > 0x7ff && (unit < 0xd800 || unit > 0xdfff) ? 2 : 1
  }
  return bytes
}

/** Gives `otherwise` if the text is not JSON. */
export function parseJson(text: string, otherwise?: unknown): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return otherwise
  }
}
