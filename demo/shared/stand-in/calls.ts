// Turns wishes into calls of the memory tools.

import { schema } from '../schema.js'
import { type Clause, clausesOf, type Said } from './clauses.js'
import { type Facts, type Held, isSame, stemsOf } from './facts.js'
import { isNews, type Wish, wishesIn } from './wishes.js'

export interface Call {
  readonly name: 'remember' | 'forget'
  /** With no quote, the memory takes a write as a guess. */
  readonly input: { readonly key: string; readonly value: string; readonly quote: string }
}

export const isSet = (key: string) => schema.declarationOf(key)?.kind === 'set'

/** The free-form memories that state this fact among other things, such as "I live in Oslo with my wife". */
const restating = ({ key, value }: Held, facts: Facts): Held[] =>
  facts.of('memories').filter((memory) => {
    const text = String(memory.value)
    const wishes = clausesOf(text).flatMap((clause) => wishesIn(clause, text))
    return (
      key !== 'memories' && wishes.some((wish) => wish.op === 'save' && wish.key === key && isSame(wish.value, value))
    )
  })

/** With no key, a value also finds the free-form memories that mention it. */
function matching({ key, value }: Wish & { op: 'drop' }, facts: Facts): Held[] {
  const scope = key ? facts.of(key) : facts.all
  if (value === undefined) return scope
  const stems = key ? [] : stemsOf(value)
  const mentions = (held: Held) => stems.length && stems.every((stem) => stemsOf(held.value).includes(stem))
  return scope.filter(
    (held) => isSame(held.value, value) || isSame(held.key, value) || (held.key === 'memories' && mentions(held)),
  )
}

/** Only what the memory holds can be forgotten, and in the spelling that it has there. */
function forgetting(wish: Wish & { op: 'drop' }, facts: Facts, quote: string): Call[] {
  const found = matching(wish, facts)
  const gone = new Set([...found, ...found.flatMap((held) => restating(held, facts))])
  facts.all = facts.all.filter((held) => !gone.has(held))
  const isWhole = (key: string) => wish.value === undefined && (wish.key ?? key) === key
  const keys = new Set([...found.map(({ key }) => key), ...facts.conflicts].filter(isWhole))
  const call = (key: string, value = ''): Call => ({ name: 'forget', input: { key, value, quote } })
  const members = [...gone].filter(({ key }) => !isWhole(key))
  return [
    ...[...keys].map((key) => call(key)),
    ...members.map(({ key, value }) => call(key, isSet(key) ? JSON.stringify(value) : '')),
  ]
}

function remembering({ op, key, value }: Wish & { op: 'save' | 'guess' }, facts: Facts, quote: string): Call[] {
  const same = facts.of(key).find((one) => isSame(one.value, value))
  const spelled = (isSet(key) && key !== 'memories' && same?.value) || value
  const input = key === 'memories' ? { key: '', value: String(value) } : { key, value: JSON.stringify(spelled) }
  if (op === 'guess') return [{ name: 'remember', input: { ...input, quote: '' } }]
  const replaced = isSet(key) || same ? [] : facts.of(key)
  const outdated = replaced
    .flatMap((held) => restating(held, facts))
    .flatMap((held) => forgetting({ op: 'drop', key: held.key, value: String(held.value) }, facts, quote))
  facts.all = [
    ...facts.all.filter((held) => held !== same && !replaced.includes(held)),
    { key, value: spelled, isGuess: false },
  ]
  return [...outdated, { name: 'remember', input: { ...input, quote } }]
}

function callsOf(clause: Clause, message: string, facts: Facts): Call[] {
  const { quote } = clause
  const wishes = wishesIn(clause, message)
  if (wishes.some(({ op }) => op === 'unclear')) return []
  const calls = wishes.flatMap((wish) =>
    wish.op === 'drop' ? forgetting(wish, facts, quote) : wish.op === 'unclear' ? [] : remembering(wish, facts, quote),
  )
  const asMemory = { op: 'save', key: 'memories', value: clause.text } as const
  return !calls.length && isNews(clause) ? remembering(asMemory, facts, quote) : calls
}

/** It changes `facts` as the calls will change the memory, so that each clause sees what the one before did. */
export function callsFor({ text, clauses }: Said, facts: Facts): Call[] {
  const before = facts.all
  const calls = clauses.flatMap((clause) => callsOf(clause, text, facts))
  // A tool cannot remove a member that the same step adds, so a new one that is taken back is left out altogether.
  const isAbout = ({ input }: Call, key: string, value: Held['value']) =>
    (input.key || 'memories') === key && isSame(input.value, value)
  const takenBack = calls.filter(
    (call) => call.name === 'forget' && call.input.value && !before.some(({ key, value }) => isAbout(call, key, value)),
  )
  return calls.filter((call) => !takenBack.some(({ input }) => isAbout(call, input.key, input.value)))
}
