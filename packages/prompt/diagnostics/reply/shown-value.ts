// Reads a value back from its lines, for when its claims have been pruned or its schema is not at hand.

import { canonicalJson, compareText, type Json } from '../../../core/index.js'
import type { Line } from '../../journal/pieces.js'
import { inertKey } from '../../render/escape.js'

function parsed(text: string): Json | undefined {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

const listIn = (value: Json | undefined): readonly Json[] => (Array.isArray(value) ? value : [])
const inOrder = (members: readonly Json[]) =>
  [...members].sort((a, b) => compareText(canonicalJson(a), canonicalJson(b)))

const proseIn = (indented: string) =>
  indented
    .split('\n')
    .map((line) => line.slice(2))
    .join('\n')
    .replace(/\\u([0-9a-f]{4})/g, (_, unit) => String.fromCharCode(Number.parseInt(unit, 16)))

function withDifference(value: Json | undefined, text: string, name: string): Json {
  let members = listIn(value)
  for (const edit of text.split('\n').map((line) => line.slice(name.length + 1))) {
    const named = listIn(parsed(edit.slice('+= '.length)))
    const removed = new Set(named.map((member) => canonicalJson(member)))
    members = edit.startsWith('+') ? [...members, ...named] : members.filter((one) => !removed.has(canonicalJson(one)))
  }
  return members
}

/** Undefined for a conflict, and for a difference from lines that are gone. */
export function valueIn(key: string, lines: readonly Line[], isSet: boolean): Json | undefined {
  if (lines[0]?.sum) return undefined
  const name = inertKey(key)
  let value: Json | undefined
  for (const { text, sum } of lines) {
    const rest = text.slice(`${name}: `.length)
    if (sum) value = withDifference(value, text, name)
    else if (text.startsWith(`${name}:\n`)) value = proseIn(rest)
    // Only a set has a second whole line, for its guesses.
    else value = value === undefined ? parsed(rest) : inOrder([...listIn(value), ...listIn(parsed(rest))])
  }
  return isSet && Array.isArray(value) ? inOrder(value) : value
}
