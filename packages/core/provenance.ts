import { fail, quote } from './errors.js'
import { canonical } from './json.js'
import { type Evidence, type Fields, isField, RECORD_FORMAT, SOURCES } from './record-format.js'
import { toMillis } from './time.js'
import type { ClaimOptions } from './types.js'

/** What modules may add to a record. */
export interface RecordOptions extends ClaimOptions {
  /** Subjects whose erasure must also erase it. */
  about?: readonly string[] | undefined
}

const PLAIN_OPTIONS = [
  ['confidence', 'conf', 'a number from 0 to 1'],
  ['session', 'session', 'a short string'],
  ['step', 'step', 'a short string or a number'],
  ['idempotencyKey', 'once', 'a short string'],
  ['evidence', 'ev', '{ messages?: string[], quote?: string }'],
  ['about', 'about', 'a list of strings'],
] as const

/** Adds the checked options to a record's fields. */
export function withProvenance(fields: Omit<Fields, 'f'>, options: RecordOptions): Fields {
  const all: Fields = { f: RECORD_FORMAT, ...fields }
  const { source, saidAt, validFrom, validTo } = options
  if (source !== undefined) all.src = SOURCES.indexOf(source)
  if (all.src === -1)
    fail('invalid_argument', `source is ${quote(String(source))}; give "stated", "observed" or "inferred".`)
  if (saidAt !== undefined) all.said = toMillis(saidAt, 'saidAt')
  if (validFrom !== undefined) all.from = toMillis(validFrom, 'validFrom')
  if (validTo !== undefined) all.to = toMillis(validTo, 'validTo')
  if (all.from !== undefined && all.to !== undefined && all.from >= all.to) {
    fail('invalid_argument', 'validTo must be later than validFrom.')
  }
  for (const [option, field, expected] of PLAIN_OPTIONS) {
    const given = options[option]
    if (given === undefined) continue
    const value = typeof given === 'object' ? (canonical(given, option) as Evidence) : given
    if (!isField(field, value)) fail('invalid_argument', `${option} must be ${expected}.`)
    Object.assign(all, { [field]: value })
  }
  return all
}

/** `over` wins, except where it is undefined. */
export function mergeOptions<T extends object>(base: T, over: T | undefined): T {
  if (!over) return base
  const merged = { ...base }
  for (const name in over) if (over[name] !== undefined) merged[name] = over[name]
  return merged
}
