// Words the reply. It reports what the tools did, and never what was only asked for.

import { listed } from '../words.js'
import { answer, WHAT_I_AM } from './answers.js'
import { isSet } from './calls.js'
import type { Clause } from './clauses.js'
import { isSame } from './facts.js'
import type { Done, Request } from './request.js'
import { type Wish, wishesIn } from './wishes.js'

/** For the whole of a key, and for one of its members. No value is repeated, so erasing a fact leaves no echo. */
const TOPICS: Record<string, [string, string?]> = {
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
  const [whole, member] = TOPICS[key] ?? [key.replace('my.', 'your ') || 'your free-form memories']
  return (name === 'forget' && value && member) || whole
}

const KEPT_WHOLE = 'I didn’t understand all of that, so I kept your words as a free-form memory.'
const NOT_ALL = 'The rest was not in memory.'
const IN_FULL = 'Say it in full, as in “My name is Ana” or “Forget my city”.'

const REPORTS: [(call: Done) => boolean, (topics: string) => string][] = [
  [({ isError, input }) => isError && !input.quote, (topics) => `I had a guess at ${topics}, but your word stands.`],
  [
    ({ result }) => result.startsWith('Not settled'),
    (topics) => `I have two answers for ${topics}. Pick one in memory.`,
  ],
  [({ isError }) => isError, (topics) => `I could not change ${topics}.`],
  [({ name }) => name === 'forget', (topics) => `I’ve forgotten ${topics}.`],
  [({ input }) => !input.key, () => KEPT_WHOLE],
  [({ result }) => result.startsWith('Saved as unconfirmed'), (topics) => `I’ve noted a guess at ${topics}.`],
  [({ result }) => result.startsWith('Saved'), (topics) => `Got it. I’ll remember ${topics}.`],
  [({ input }) => !!input.quote, () => 'I knew that already.'],
]

function report(all: readonly Done[]): string[] {
  // "I'm not vegan, I'm vegetarian" ends with a diet, so its removal is no news.
  const isReplaced = ({ name, input: { key, value } }: Done, index: number) =>
    name === 'forget' &&
    !value &&
    !isSet(key) &&
    all.slice(index + 1).some((later) => later.input.key === key && !later.isError)
  const done = all.filter((call, index) => !isReplaced(call, index))
  const kindOf = (call: Done) => REPORTS.find(([fits]) => fits(call))
  return [...new Set(done.map(kindOf))].flatMap((kind) => {
    const calls = done.filter((call) => kindOf(call) === kind)
    return kind?.[1](listed([...new Set(calls.map(topicOf))])) ?? []
  })
}

/** What led to no call, as no rule understood it or the memory held no such thing. */
function missed(clause: Clause, wishes: readonly Wish[], done: readonly Done[]): string[] {
  const drops = wishes.filter(({ op }) => op === 'drop')
  const calls = done.filter(({ input }) => input.quote === clause.quote)
  if (wishes.some(({ op }) => op === 'unclear'))
    return [
      done.length ? 'I didn’t understand the rest.' : `I didn’t understand that, so memory is as it was. ${IN_FULL}`,
    ]
  // "I live in Porto, I don't live in Lisbon" has nothing left to remove.
  const isReplaced = ({ key = '' }: Wish) => !isSet(key) && done.some(({ input }) => key && input.key === key)
  if (drops.every(isReplaced) || calls.some(({ name }) => name === 'remember')) return []
  if (!calls.length)
    return [
      done.some(({ name }) => name === 'forget')
        ? NOT_ALL
        : 'I found nothing like that in memory, so nothing was removed.',
    ]
  const isMet = ({ key, value }: Wish) =>
    calls.some(({ input }) => (value ? isSame(input.value, value) || isSame(input.key, value) : input.key === key))
  return drops.length > calls.length && !drops.every(isMet) ? [NOT_ALL] : []
}

export function replyTo({ said, done, facts, hasPicture }: Request): string {
  const clauses = said.flatMap(({ text, clauses }) =>
    clauses.map((clause) => ({ clause, wishes: wishesIn(clause, text) })),
  )
  const guesses = done.filter(({ input }) => !input.quote)
  const sentences = [
    ...(hasPicture ? ['I can’t see pictures, but yours is stored with this chat, on each of your devices.'] : []),
    ...report(done.filter((call) => !guesses.includes(call))),
    ...clauses.flatMap(({ clause, wishes }) => missed(clause, wishes, done)),
    ...clauses.flatMap(({ clause }) => (clause.asks && !hasPicture ? answer(clause.text, facts) : [])),
    ...report(guesses),
  ]
  return [...new Set(sentences)].filter(Boolean).join(' ') || WHAT_I_AM
}
