import type { View } from 'factweave'
import type { Edit } from './extract.js'
import type { schema } from './schema.js'

type Facts = View<typeof schema>

export const listed = (items: readonly string[]): string => new Intl.ListFormat('en').format(items)

export const factText = (value: unknown): string =>
  Array.isArray(value) ? value.join(', ') : typeof value === 'number' ? value.toLocaleString('en') : String(value ?? '')

const TOPICS: Record<string, string> = {
  name: 'your name',
  city: 'where you live',
  diet: 'how you eat',
  allergies: 'your allergies',
  likes: 'what you like',
  todos: 'your list',
  steps: 'your steps',
  dinner: 'dinner',
  plan: 'your plan',
}

function meal(facts: Facts): string {
  const diet = facts.get('diet')
  const allergies = facts.get('allergies')
  const dish = !diet ? 'a tomato risotto' : diet === 'eats meat' ? 'a steak with greens' : `a ${diet} curry`
  return `How about ${dish}?${allergies.length ? ` Leave out ${listed(allergies)}.` : ''}`
}

function summary(facts: Facts): string {
  const lines = facts.entries().map(([key, value]) => `${key}: ${factText(value)}`)
  return lines.length ? `Here is what I know.\n${lines.join('\n')}` : 'Nothing yet. Tell me where you live.'
}

const or = (value: string | undefined, say: (value: string) => string) =>
  value ? say(value) : "You haven't told me that."

function dinner(facts: Facts): string {
  if (facts.conflicts().some(({ key }) => key === 'dinner')) return 'I have two answers for dinner. Pick one in memory.'
  return or(facts.get('dinner'), (time) => `Dinner is at ${time}.`)
}

const ANSWERS: [RegExp, (facts: Facts, noun: string) => string][] = [
  [/steakhouse|barbecue|burger/i, () => "I can't book from here, but ask for a table early."],
  [/\b(weather|traffic)\b/i, () => "I can't look that up, but the server agent may guess something from it."],
  [/know about me|remember/i, summary],
  [/\b(cook|eat|lunch|recipe)\b/i, meal],
  [/where do i live|my city/i, (facts) => or(facts.get('city'), (city) => `You live in ${city}.`)],
  [/my name|who am i/i, (facts) => or(facts.get('name'), (name) => `You're ${name}.`)],
  [/allerg/i, (facts) => or(listed(facts.get('allergies')), (all) => `You're allergic to ${all}.`)],
  [/\blist\b/i, (facts) => `Your list has ${listed(facts.get('todos')) || 'nothing on it'}.`],
  [/\bsteps\b/i, (facts) => `You've walked ${factText(facts.get('steps'))} steps.`],
  [/\bdinner\b/i, dinner],
  [/\bmy ([\p{L} ]+)\?/iu, (facts, noun) => or(facts.get(`my.${noun}`), (value) => `Your ${noun} is ${value}.`)],
]

/** The rule-based assistant. It confirms a fact without repeating its value, so that erasing the fact leaves no echo. */
export function reply(text: string, edits: readonly Edit[], facts: Facts): string {
  const topics = listed([...new Set(edits.map(({ key }) => TOPICS[key] ?? key.replace('my.', 'your ')))])
  if (edits.length)
    return edits.every(({ op }) => op === 'retract') ? `I've forgotten ${topics}.` : `Got it. I'll remember ${topics}.`
  for (const [pattern, answer] of ANSWERS) {
    const [found, noun = ''] = pattern.exec(text) ?? []
    if (found) return answer(facts, noun.toLowerCase())
  }
  return 'I only follow a few rules. Try “I live in Oslo”, “My dog is Rex” or “What do you know about me?”'
}
