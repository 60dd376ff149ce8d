// What a clause asks of the memory, by a few patterns of English.

import { LONGEST_VALUE } from '../schema.js'
import type { Clause } from './clauses.js'
import { couldBeName, isAdjective, isCapitalized, personIn, placeIn } from './names.js'

export type Wish =
  | { readonly op: 'save' | 'guess'; readonly key: string; readonly value: string | number }
  /** With no key, it looks under every key. With no value, it takes all that the key holds. */
  | { readonly op: 'drop'; readonly key?: string; readonly value?: string }

interface Context {
  readonly clause: Clause
  /** Whether the message greets, or says where the user lives or the like. "i'm maria" is then a name. */
  readonly introduces: boolean
}

/** Undefined passes the clause on to the next rule. */
type Rule = [RegExp, (first: string, context: Context, second: string) => Wish[] | undefined]

const ASIDE =
  /(?:,? (?:but|which|because|when|since|so|if|except|apart from|other than|unless|especially|(?:and )?not|more than)|, (?:just|only))\b.*/i
const INTRODUCTION = /^(?:hi|hello|hey)\b|\b(?:live in|living in|from|allergic to)\b/i
const SEVERITY = 'really|very|pretty|severe|serious|mild|slight|minor|bad|terrible|nasty|strong|deadly|life-threatening'
const SMALL_TALK =
  /^(?:great|cool|nice|good|bye|goodbye|lol|sure|no|nope|wow|test|testing|nice to meet you|see you|never mind|I am (?:fine|good|ok|okay|back|here))$/i

const KEYS: [RegExp, string][] = [
  [/^(?:first |full )?name$|^who I am$/i, 'name'],
  [/^(?:city|town|home|address|location|where I live)$/i, 'city'],
  [/^(?:diet|how I eat)$/i, 'diet'],
  [/^dinner(?: time)?$/i, 'dinner'],
  [/^allerg(?:y|ies)$/i, 'allergies'],
  [/^(?:likes|hobbies|interests|what I like)$/i, 'likes'],
  [/^(?:to-?dos|(?:to-?do |shopping )?list)$/i, 'todos'],
  [/^steps$/i, 'steps'],
  [/^plans?$/i, 'plan'],
]

const keyFor = (noun: string) => KEYS.find(([pattern]) => pattern.test(noun))?.[1]
const save = (key: string, value: string | number): Wish => ({ op: 'save', key, value })
const freeForm = ({ quote, text }: Clause) => save('memories', quote.length > text.length ? withoutStop(quote) : text)
const withoutStop = (text: string) => text.replace(/[.!]+$/, '')
const itemsIn = (list: string) => list.split(/,? (?:and|or|&) |, /).filter((item) => item.trim())

/** If the clause says more than the value, it is also kept whole. */
const named = (key: string, find: (text: string) => string | undefined) => (text: string, context: Context) => {
  const value = find(text)
  if (!value) return undefined
  return value.length < text.length ? [save(key, value), freeForm(context.clause)] : [save(key, value)]
}

const members = (key: string) => (text: string, context: Context) => {
  const list = text.replace(ASIDE, '')
  if (/^(?:it|that|this|you|them|nothing)\b/i.test(list)) return undefined
  const items = itemsIn(key === 'allergies' ? list.toLowerCase() : list)
  const saves = items
    .filter((item) => !/\bintolerant$/.test(item))
    .map((item) => save(key, item.replace(/^(?:(?:to|both|also) )+/i, '')))
  return list === text && saves.length === items.length ? saves : [...saves, freeForm(context.clause)]
}

const dropped = (key: string) => (list: string) =>
  itemsIn(list.replace(ASIDE, '')).flatMap((value): Wish[] => {
    if (!/^any(?:thing)?$/i.test(value)) return [{ op: 'drop', key, value: value.replace(/^(?:to|both) /i, '') }]
    // "Anything except kiwi" must not take kiwi.
    return ASIDE.test(list) ? [] : [{ op: 'drop', key }]
  })

/** "Everything I said", which means all of the memory unless "about" narrows it. */
const ALL =
  "(?:everything|all|it all|what(?= (?:I|you)\\b))(?: (?:that )?(?:I|you)(?:'ve| have)? (?:ever )?(?:said|told (?:you|me)|know|remember))?"

function forget(said: string, context: Context): Wish[] {
  const what = said.replace(/ from (?:your |my )?memory$/i, '').replace(new RegExp(`^${ALL} about `, 'i'), '')
  if (new RegExp(`^(?:${ALL}|me|myself|(?:your|my) memory)$`, 'i').test(what)) return [{ op: 'drop' }]
  if (/^(?:I|I'm|my .* is)\b/i.test(what)) {
    const text = what.replace(/^I'm\b/i, 'I am')
    const [main, ...rest] = statedIn({ ...context, clause: { ...context.clause, text, quote: what } })
    const stated = main ? [main, ...rest.filter(({ key }) => key === main.key)] : []
    return stated.map(({ key, value }) => ({ op: 'drop', key, value: value?.toString() }))
  }
  const [, before, after] = /^(?:my |the )?(?:(.+) allerg(?:y|ies)|allerg(?:y|ies) to (.+))$/i.exec(what) ?? []
  const allergens = before ?? after
  if (allergens && !/^(?:all(?: of)? )?my$/i.test(allergens)) return dropped('allergies')(allergens)
  return itemsIn(what).map((item) => {
    const value = item.replace(/^(?:all (?:of )?)?(?:my|the) /i, '')
    const key = keyFor(value)
    return key ? { op: 'drop', key } : { op: 'drop', value }
  })
}

function introduction(text: string, context: Context): Wish[] | undefined {
  const looksLikeName = isCapitalized(text) || (context.introduces && !text.includes(' ') && !isAdjective(text))
  const isSomeones = /'s\b/.test(personIn(text) ?? '')
  return looksLikeName && couldBeName(text) && !isSomeones ? named('name', personIn)(text, context) : undefined
}

function possession(noun: string, context: Context, said: string): Wish[] | undefined {
  const value = said.replace(/^(?:called|named) /i, '')
  const key = keyFor(noun)
  if (/^not /i.test(value)) return [{ op: 'drop', key: key ?? `my.${noun.toLowerCase()}`, value: value.slice(4) }]
  if (key === 'name') return named(key, personIn)(value, context)
  if (key === 'city') return named(key, placeIn)(value.replace(/^in /i, ''), context)
  if (key === 'allergies' || key === 'likes') return members(key)(value, context)
  if (key) return key === 'diet' || key === 'dinner' ? [save(key, value.replace(/^at /i, ''))] : undefined
  // "My dog is ill" must not take the place of "My dog is Rex".
  const isLasting = value !== said || /^[\p{Lu}\d]/u.test(value) || /favou?rite|name|birthday|job|motto/i.test(noun)
  return isLasting ? [save(`my.${noun.toLowerCase().replace(/'s name$/, '')}`, value)] : undefined
}

const DIETS = 'vegetarian|vegan|pescatarian'

const RULES: Rule[] = [
  [/^(?:remove|take|cross|delete) (.+) (?:from|off) (?:my|the) (?:\S+ )?list$/i, dropped('todos')],
  [/^(?:remove|take|delete) (.+) (?:from|off) my allerg/i, dropped('allergies')],
  [/^(?:remove|take|delete) (.+) (?:from|off) my (?:likes|hobbies|interests)$/i, dropped('likes')],
  [/^(?:forget|delete|remove|erase|clear|drop(?= my)|stop remembering) (?:about |that )?(.+)/i, forget],
  [
    /^(?:(?:everyone|everybody|people|(?:my )?friends) calls? me|call me|I am called|I go by|(?:the )?name's|name is) (.+)/i,
    named('name', personIn),
  ],
  [
    /^(?:this is|it's) (\S+)(?: speaking| here)?$|^(\S+) here$/i,
    (one, context, other) => introduction(one || other, context),
  ],
  [
    /^(?:I|we) (?:live in|reside in|(?:have )?(?:moved|relocated) to|am (?:living|based) in) (.+)/i,
    named('city', placeIn),
  ],
  [/^I (?:have )?moved from .+? to (.+)/i, named('city', placeIn)],
  [/^I (?:don't live in|am not living in|(?:have )?moved (?:out of|away from)) (.+)/i, dropped('city')],
  [/^I (?:have )?left (\p{Lu}.*)/u, dropped('city')],
  [/^I am from (.+)/i, named('my.hometown', placeIn)],
  [/^I am (\d{1,3})(?: years old)?$/i, (age) => [save('my.age', age)]],
  [new RegExp(`^I (?:am|went|have gone|became) (?:a )?(${DIETS})$`, 'i'), (diet) => [save('diet', diet.toLowerCase())]],
  [new RegExp(`^I (?:am not|(?:have )?stopped being) (?:a )?(${DIETS})$`, 'i'), dropped('diet')],
  [/^I eat meat(?: again)?$/i, () => [save('diet', 'eats meat')]],
  [
    /^I am not (\p{Lu}\S*)$/iu,
    (name) => (isCapitalized(name) && couldBeName(name) ? dropped('name')(name) : undefined),
  ],
  [/^I (?:am not allergic|don't have an allergy) to (.+)/i, dropped('allergies')],
  [/^I (?:don't have|have no|outgrew|have outgrown) (?:an? |my )?(.+) allerg(?:y|ies)$/i, dropped('allergies')],
  [/^my (.+) allerg(?:y|ies) (?:(?:is|are|has|have) gone|went away)$/i, dropped('allergies')],
  [/^I can eat (.+?) again$/i, dropped('allergies')],
  [/^I (?:(?:don't have|have no) allergies|am not allergic)$/i, () => [{ op: 'drop', key: 'allergies' }]],
  [/^I (?:am allergic|have (?:got )?(?:an? )?(?:\w+ )?allerg(?:y|ies)) to (.+)/i, members('allergies')],
  [new RegExp(`^I have (?:got )?(?:an? )?(?:(?:${SEVERITY}),? )*(.+) allerg(?:y|ies)$`, 'i'), members('allergies')],
  [
    /^I have an? (\p{L}+) (?:called|named) (.+)/iu,
    (noun, context, name) => possession(noun, context, `called ${name}`),
  ],
  [/^I (?:don't (?:like|love|enjoy)|hate|dislike) (.+)/i, dropped('likes')],
  [/^I (?:like|love|enjoy|am into) (.+)/i, members('likes')],
  [/^(?:add|put) (.+) (?:to|on) (?:my|the) (?:\S+ )?list$/i, members('todos')],
  [/^remind me to (.+)/i, (task) => [save('todos', task)]],
  [/^I (?:have )?walked (\d[\d,]{0,8}) (?:more )?steps$/i, (count) => [save('steps', Number(count.replace(/,/g, '')))]],
  [/^dinner is at (.+)/i, (time) => [save('dinner', time)]],
  [/^my ([\p{L}' ]{1,40}?) (?:is|are) (.+)/iu, possession],
  [/^I am (.+)/i, introduction],
]

/** What a question or a request gives away. */
const HUNCHES: [RegExp, (found: string) => Wish | undefined][] = [
  [/\b(steakhouse|barbecue|burger)/i, () => ({ op: 'guess', key: 'diet', value: 'eats meat' })],
  [/\b(tofu|tempeh)\b/i, () => ({ op: 'guess', key: 'diet', value: 'vegan' })],
  [/\b(?:weather|traffic|forecast|raining|cold|hot|sunny) (?:like |be )?(?:in|for) (.+)/i, guessCity],
  [/(\p{L}+)(?<!what|how|today|tomorrow)'s (?:weather|traffic)/iu, guessCity],
]

function guessCity(text: string): Wish | undefined {
  const value = placeIn(text.replace(/ (?:today|tomorrow|tonight|now|right now)$/i, ''))
  return value ? { op: 'guess', key: 'city', value } : undefined
}

const fits = ({ key = '', value = '' }: Wish) => key === 'memories' || String(value).length <= LONGEST_VALUE

function statedIn(context: Context): Wish[] {
  for (const [pattern, wishesOf] of RULES) {
    const [found, first = '', second = ''] = pattern.exec(context.clause.text) ?? []
    const wishes = found && wishesOf(first, context, second)
    if (wishes && wishes.length > 0 && wishes.every(fits)) return wishes
  }
  return SMALL_TALK.test(context.clause.text) ? [] : [freeForm(context.clause)]
}

/** A statement that no rule knows is kept as a free-form memory. */
export function wishesIn(clause: Clause, message: string): Wish[] {
  if (!clause.asks) return statedIn({ clause, introduces: INTRODUCTION.test(message) })
  return HUNCHES.flatMap(([pattern, guess]) => {
    const found = pattern.exec(clause.text)?.[1]
    return (found && guess(found)) || []
  }).filter(fits)
}

/** A dislike or a departure is news, also where there is nothing to take back. */
export const isNews = ({ text }: Clause): boolean =>
  /^I (?:don't (?:like|love|enjoy)|hate|dislike|can eat|(?:have )?(?:left|moved)) /i.test(text)
