// Words the reply. It reports what the tools did, and never what was only asked for.

import { listed } from '../words.js'
import { answer, WHAT_I_AM } from './answers.js'
import { type Clause, clausesOf } from './clauses.js'
import { isSame } from './facts.js'
import type { Done, Request } from './request.js'
import { type Wish, wishesIn } from './wishes.js'

/** For the whole of a key, and for one of its members. No value is repeated, so erasing a fact leaves no echo. */
const TOPICS: Record<string, [string, string?]> = {
  '': ['that, as a free-form memory'],
  memories: ['your free-form memories', 'that memory'],
  name: ['your name'],
  city: ['where you live'],
  diet: ['how you eat'],
  allergies: ['your allergies', 'that allergy'],
  likes: ['what you like', 'that you like that'],
  todos: ['your list', 'that item on your list'],
  steps: ['your steps'],
  dinner: ['the time of dinner'],
  plan: ['your plan'],
}

function topicOf({ name, input: { key, value } }: Done): string {
  const [whole, member] = TOPICS[key] ?? [key.replace('my.', 'your ')]
  return (name === 'forget' && value && member) || whole
}

const REPORTS: [(call: Done) => boolean, (topics: string) => string][] = [
  [({ isError, input }) => isError && !input.quote, (topics) => `I had a guess at ${topics}, but your word stands.`],
  [
    ({ result }) => result.startsWith('Not settled'),
    (topics) => `I have two answers for ${topics}. Pick one in memory.`,
  ],
  [({ isError }) => isError, (topics) => `I could not change ${topics}.`],
  [({ name }) => name === 'forget', (topics) => `I’ve forgotten ${topics}.`],
  [({ result }) => result.startsWith('Saved as unconfirmed'), (topics) => `I’ve noted a guess at ${topics}.`],
  [({ result }) => result.startsWith('Saved'), (topics) => `Got it. I’ll remember ${topics}.`],
  [({ input }) => !!input.quote, () => 'I knew that already.'],
]

function report(done: readonly Done[]): string[] {
  const kindOf = (call: Done) => REPORTS.find(([fits]) => fits(call))
  return [...new Set(done.map(kindOf))].flatMap((kind) => {
    // "That, as a free-form memory" reads well only at the end.
    const calls = done.filter((call) => kindOf(call) === kind).sort((a, b) => +!a.input.key - +!b.input.key)
    return kind?.[1](listed([...new Set(calls.map(topicOf))])) ?? []
  })
}

/** The removals that led to no call, as the memory held no such thing. */
function missed(clause: Clause, wishes: readonly Wish[], done: readonly Done[]): string[] {
  const drops = wishes.filter(({ op }) => op === 'drop')
  const calls = done.filter(({ input }) => input.quote === clause.quote)
  if (!drops.length || calls.some(({ name }) => name === 'remember')) return []
  if (!calls.length) return ['I found nothing like that in memory, so nothing was removed.']
  const isMet = ({ key, value }: Wish) =>
    calls.some(({ input }) => (value ? isSame(input.value, value) || isSame(input.key, value) : input.key === key))
  return drops.length > calls.length && !drops.every(isMet) ? ['The rest was not in memory.'] : []
}

export function replyTo({ said, done, facts, hasPicture }: Request): string {
  const clauses = said.flatMap((text) => clausesOf(text).map((clause) => ({ clause, wishes: wishesIn(clause, text) })))
  const guesses = done.filter(({ input }) => !input.quote)
  const sentences = [
    ...(hasPicture ? ['I can’t see pictures, but yours is stored with this chat, on each of your devices.'] : []),
    ...report(done.filter((call) => !guesses.includes(call))),
    ...clauses.flatMap(({ clause, wishes }) => missed(clause, wishes, done)),
    ...clauses.flatMap(({ clause }) => (clause.asks && !hasPicture ? answer(clause.text, facts) : [])),
    ...report(guesses),
  ]
  return [...new Set(sentences)].join(' ') || WHAT_I_AM
}
