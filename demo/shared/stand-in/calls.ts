// Turns wishes into calls of the memory tools.

import { schema } from '../schema.js'
import { type Clause, clausesOf } from './clauses.js'
import { type Facts, isSame, stemsOf } from './facts.js'
import { isNews, type Wish, wishesIn } from './wishes.js'

export interface Call {
  readonly name: 'remember' | 'forget'
  /** With no quote, the memory takes a write as a guess. */
  readonly input: { readonly key: string; readonly value: string; readonly quote: string }
}

const isSet = (key: string) => schema.declarationOf(key)?.kind === 'set'

/** Only what the memory holds can be forgotten, and in the spelling that it has there. */
function forgetting({ key, value }: Wish & { op: 'drop' }, facts: Facts, quote: string): Call[] {
  const call = (name: string, member?: unknown): Call => ({
    name: 'forget',
    input: { key: name, value: member === undefined ? '' : JSON.stringify(member), quote },
  })
  const scope = key ? facts.of(key) : facts.all
  if (value === undefined) {
    const disputed = [...facts.conflicts].filter((one) => !key || one === key)
    return [...new Set([...scope.map((held) => held.key), ...disputed])].map((one) => call(one))
  }
  const exact = scope.filter((held) => isSame(held.value, value) || isSame(held.key, value))
  const stems = stemsOf(value)
  const mentions = scope.filter(
    (held) => held.key === 'memories' && stems.length && stems.every((stem) => stemsOf(held.value).includes(stem)),
  )
  return [...new Set([...exact, ...mentions])].map((held) => call(held.key, isSet(held.key) ? held.value : undefined))
}

function remembering({ op, key, value }: Wish & { op: 'save' | 'guess' }, facts: Facts, quote: string): Call {
  const held = isSet(key) && key !== 'memories' ? facts.of(key).find((one) => isSame(one.value, value)) : undefined
  const input =
    key === 'memories' ? { key: '', value: String(value) } : { key, value: JSON.stringify(held?.value ?? value) }
  return { name: 'remember', input: { ...input, quote: op === 'guess' ? '' : quote } }
}

function callsOf(clause: Clause, message: string, facts: Facts): Call[] {
  const { quote } = clause
  const calls = wishesIn(clause, message).flatMap((wish) =>
    wish.op === 'drop' ? forgetting(wish, facts, quote) : remembering(wish, facts, quote),
  )
  const asMemory = { op: 'save', key: 'memories', value: clause.text } as const
  return !calls.length && isNews(clause) ? [remembering(asMemory, facts, quote)] : calls
}

export const callsFor = (message: string, facts: Facts): Call[] =>
  clausesOf(message).flatMap((clause) => callsOf(clause, message, facts))
