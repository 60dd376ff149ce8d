import { isObject } from '../../base/json.js'
import type { StoredRecord } from '../../format/record.js'

// The values of a text's claims. Another shape is not understood, so a later format takes other field names.

export const BEFORE = 0
export const INSTEAD = 1
export const AFTER = 2
export type Side = typeof BEFORE | typeof INSTEAD | typeof AFTER

/** The id of the place that the first line hangs from. */
export const ROOT = ''

/**
 * A place in the tree of lines. Its size is fixed, however long the text's history. `near` is the line number at
 * which it was written, and orders it only once its parent is lost.
 */
export type Place = readonly [id: string, parent: string, side: Side, near: number]

/** Op `line`. `of` names the original lines that it is a version of, where it replaced any. */
export type LineValue = { readonly at: Place; readonly text: string; readonly of?: readonly string[] }

/** Op `line`. It says how the last line ends, and keeps a text with no lines from reading as retracted. */
type EndValue = { readonly end: '' | '\n' }

/** Op `retract`. It keeps the places of deleted lines, as others may hang from them. */
export type GoneValue = { readonly gone: readonly Place[] }

const isString = (value: unknown) => typeof value === 'string'

const isPlace = (value: unknown): value is Place =>
  Array.isArray(value) &&
  isString(value[0]) &&
  value[0] !== ROOT &&
  isString(value[1]) &&
  [BEFORE, INSTEAD, AFTER].includes(value[2]) &&
  Number.isSafeInteger(value[3])

export function lineOf({ op, value }: StoredRecord): LineValue | undefined {
  if (op !== 'line' || !isObject(value) || !isPlace(value.at) || !isString(value.text)) return undefined
  const { of = [] } = value
  return Array.isArray(of) && of.every(isString) ? (value as LineValue) : undefined
}

export function endOf({ op, value }: StoredRecord): EndValue['end'] | undefined {
  return op === 'line' && isObject(value) && (value.end === '' || value.end === '\n') ? value.end : undefined
}

export function goneOf({ op, value }: StoredRecord): Place[] {
  return op === 'retract' && isObject(value) && Array.isArray(value.gone) ? value.gone.filter(isPlace) : []
}
