import { type Declaration, fail, isName, type Schema } from '../../core/index.js'
import { hasContent, inertJson } from '../../prompt/index.js'
import { termsOf } from '../search/index.js'
import type { Call } from './call.js'
import { freeDeclarations } from './definitions.js'

const MOST_SUGGESTIONS = 3

/** The part of a key that its writer chose: what a pattern's `*` stands for. */
export function chosenPart(schema: Schema, key: string): string {
  if (Object.hasOwn(schema.keys, key)) return ''
  const prefixes = Object.keys(schema.keys).filter(
    (pattern) => pattern.endsWith('*') && key.startsWith(pattern.slice(0, -1)),
  )
  return key.slice(Math.max(0, ...prefixes.map((pattern) => pattern.length - 1)))
}

function pairsOf(name: string, stems: Map<string, string>): Set<string> {
  const words = termsOf(name.replace(/([a-z])([A-Z])/g, '$1 $2'), stems).map((term) => ` ${term} `)
  return new Set(words.flatMap((word) => Array.from({ length: word.length - 1 }, (_, at) => word.slice(at, at + 2))))
}

/** A sentence naming the keys that differ from this one by spelling, order or a word; empty if there are none. */
export function nearKeys(call: Call, key: string): string {
  const { view, blocks, admits } = call
  const { schema } = view
  const stems = new Map<string, string>()
  const declaration = admits(key) ? schema.declarationOf(key) : undefined
  // Keys of one pattern all share its prefix, which would make them all look alike.
  const nameOf = (name: string) =>
    (declaration && schema.declarationOf(name) === declaration && chosenPart(schema, name)) || name
  const own = pairsOf(nameOf(key), stems)
  const exact = freeDeclarations(call).flatMap(([name]) => (name.endsWith('*') ? [] : name))
  const near = [...new Set([...exact, ...view.keys()])]
    .map((other) => {
      const pairs = pairsOf(nameOf(other), stems)
      const shared = [...pairs].filter((pair) => own.has(pair)).length
      const isWithin = shared > 3 && shared === Math.min(own.size, pairs.size)
      return { other, score: Math.max((2 * shared) / (own.size + pairs.size), isWithin ? 0.6 : 0) }
    })
    .filter(({ other, score }) => score >= 0.6 && other !== key && !blocks.some((block) => block.owns(other)))
    .filter(({ other }) => exact.includes(other) || (admits(other) && hasContent(view.state(other))))
    .sort((a, b) => b.score - a.score || (a.other < b.other ? -1 : 1))
    .slice(0, MOST_SUGGESTIONS)
  for (const { other } of near) repeats(call, other)
  return near.length ? ` Similar keys: ${near.map(({ other }) => inertJson(other)).join(', ')}.` : ''
}

/** Marks the result as repeating something of the key, so that erasing the key erases the result. */
export function repeats({ about, replica }: Call, key: string): void {
  for (const subject of replica.subjectsOf('derived', key)) about.add(subject)
}

/** The declaration of a key that the model may write. */
export function writableKey(call: Call, key: string): Declaration {
  if (!isName(key)) fail('invalid_argument', 'The key is too long.')
  const unknown = () =>
    fail(
      'unknown_key',
      `There is no key ${inertJson(key)}.${nearKeys(call, key)} Use a listed key, or an empty one for a free-form memory.`,
    )
  if (!call.admits(key)) unknown()
  const { keys } = call.view.schema
  const pattern = key.endsWith('.') && !Object.hasOwn(keys, key) ? `${key}*` : key
  if (pattern.endsWith('*') && Object.hasOwn(keys, pattern)) {
    fail('invalid_argument', `${inertJson(key)} is a pattern. Put a name of your choice in the place of its *.`)
  }
  const block = call.blocks.find((candidate) => candidate.owns(key))
  if (block) {
    const advice = block.kinds.includes('writable') ? `Change it with ${call.prefix}edit.` : 'You cannot change it.'
    fail('forbidden', `${inertJson(key)} belongs to the block "${block.name}". ${advice}`)
  }
  return call.view.schema.declarationOf(key) ?? unknown()
}
