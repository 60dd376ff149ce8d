// Answers a question from the facts in the request.

import { factText, listed } from '../words.js'
import { type Facts, type Held, stemsOf } from './facts.js'

export const WHAT_I_AM =
  'I’m a stand-in for a model, and only follow a few rules. Try “I live in Oslo”, “Forget my city” or “What do you know about me?”'

const HOW_I_WORK =
  'I’m not a language model. I’m a few patterns of English behind the same interface, so that this demo needs no key. ' +
  'All the rest is real. Your question is a record that syncs. A worker on the server finds it, shows me your memory, ' +
  'and streams my words to each of your devices. I save facts through tools, as a model would, and any device can stop me.'

const UNKNOWN = 'I have no answer to that in memory.'

const shown = ({ value, isGuess }: Held) => `${factText(value)}${isGuess ? ' (only a guess)' : ''}`

/** A guess is never given as what the user said. */
const about =
  (key: string, say: (value: string) => string, none = UNKNOWN) =>
  (facts: Facts) => {
    const held = facts.of(key)
    if (facts.conflicts.has(key)) return 'I have two answers for that. Pick one in memory.'
    if (!held.length) return none
    if (held.some(({ isGuess }) => !isGuess)) return say(listed(held.map(shown)))
    return `You haven’t told me. My guess is ${listed(held.map(({ value }) => factText(value)))}.`
  }

function meal(facts: Facts): string {
  const [diet] = facts.of('diet')
  const allergies = facts.of('allergies').map(shown)
  const dish = !diet ? 'a tomato risotto' : diet.value === 'eats meat' ? 'a steak with greens' : `a ${diet.value} curry`
  const doubt = diet?.isGuess ? ' How you eat is only my guess.' : ''
  return `How about ${dish}?${doubt}${allergies.length ? ` Leave out ${listed(allergies)}.` : ''}`
}

function summary(facts: Facts): string {
  const keys = [...new Set(facts.all.map(({ key }) => key))]
  const lines = keys.map((key) => `${key}: ${facts.of(key).map(shown).join(', ')}`)
  lines.push(...[...facts.conflicts].map((key) => `${key}: two answers, for you to pick from`))
  return lines.length ? `Here is what I know.\n${lines.join('\n')}` : 'Nothing yet. Tell me where you live.'
}

const ANSWERS: [RegExp, (facts: Facts) => string][] = [
  // One that was stopped or failed, and is read again with the next message.
  [/^pretend to (?:fail|hang)/i, () => ''],
  [/how (?:do )?you work/i, () => HOW_I_WORK],
  [/(?:who|what|how) are you|are you (?:a|an|real)\b|your name|can you do/i, () => WHAT_I_AM],
  [/steakhouse|barbecue|burger/i, () => 'I can’t book from here, but ask for a table early.'],
  [/\b(?:weather|traffic|forecast|raining|cold|hot|sunny)\b/i, () => 'I can’t look that up.'],
  [/about (?:me|myself)$|you (?:know|remember)$/i, summary],
  [
    /\bI(?:'?m| am)? allergic|\b(?:my|any) (?:\w+ )?allerg(?:y|ies)|allerg.*\bI\b|\bI have .*allerg/i,
    about('allergies', (all) => `You’re allergic to ${all}.`, 'I know of no allergy.'),
  ],
  [/\bI (?:like|love|enjoy)\b|my (?:likes|hobbies|interests)/i, about('likes', (all) => `You like ${all}.`)],
  [/my diet|am I (?:a )?(?:veg|pesc)|how (?:do )?I eat/i, about('diet', (diet) => `Your diet: ${diet}.`)],
  [/\b(?:cook|eat|lunch|recipe|for dinner)\b/i, meal],
  [
    /\bI live\b|I (?:living|based)|my (?:city|address|town)|where am I$|(?:city|town) am I in/i,
    about('city', (city) => `You live in ${city}.`),
  ],
  [/where (?:am I|I am|I'm) from/i, about('my.hometown', (town) => `You’re from ${town}.`)],
  [/my name\b|who (?:am I|I am)/i, about('name', (name) => `You’re ${name}.`)],
  [/how old am I/i, about('my.age', (age) => `You’re ${age}.`)],
  [/\b(?:my|the) (?:\S+ )?list\b|to-?dos?\b/i, about('todos', (all) => `Your list has ${all}.`, 'Your list is empty.')],
  [/\bsteps\b/i, about('steps', (count) => `You’ve walked ${count} steps.`)],
  [/\bdinner\b/i, about('dinner', (time) => `Dinner is at ${time}.`)],
  [/\b(?:my|the) plans?\b/i, about('plan', (plan) => `The plan: ${plan}.`)],
]

/** The `my.*` key that the question names, or else the free-form memories that share the most words with it. */
function lookUp(question: string, facts: Facts): string | undefined {
  const asked = stemsOf(question.replace(/\b(?:called|named?|again)\b/gi, ''))
  const own = facts.all.find(({ key }) => key.startsWith('my.') && stemsOf(key).join() === asked.join())
  if (own) return about(own.key, (value) => `Your ${own.key.slice(3)} is ${value}.`)(facts)
  const shared = ({ value }: Held) => stemsOf(value).filter((stem) => asked.includes(stem)).length
  const most = Math.max(1, ...facts.of('memories').map(shared))
  const best = facts.of('memories').filter((held) => shared(held) === most)
  return best.length
    ? `You told me: ${listed(best.map((held) => shown({ ...held, value: `“${held.value}”` })))}.`
    : undefined
}

export function answer(question: string, facts: Facts): string {
  const rule = ANSWERS.find(([pattern]) => pattern.test(question))
  const unknown = /\b(?:my|I)\b/i.test(question) ? UNKNOWN : `I can’t answer that. ${WHAT_I_AM}`
  return rule?.[1](facts) ?? lookUp(question, facts) ?? unknown
}
