// What a clause asks of the memory, by a few patterns of English.

import { LONGEST_VALUE } from '../schema.js'
import { type Clause, WITHDRAWN } from './clauses.js'
import { couldBeName, isAdjective, isCapitalized, personIn, placeIn } from './names.js'

export type Wish =
  | { readonly op: 'save' | 'guess'; readonly key: string; readonly value: string | number }
  /** With no key, it looks under every key. With no value, it takes all that the key holds. */
  | { readonly op: 'drop'; readonly key?: string; readonly value?: string }
  /** It is about the memory, but no rule can tell what to change. */
  | { readonly op: 'unclear'; readonly key?: never; readonly value?: never }

interface Context {
  readonly clause: Clause
  readonly message: string
}

/** Undefined passes the clause on to the next rule. */
type Rule = [RegExp, (first: string, context: Context, second: string) => Wish[] | undefined]

const ASIDE =
  /(?:,? (?:but|which|because|when|since|so|if|except|apart from|other than|unless|especially|(?:and )?not|more than)|, (?:just|only))\b.*/i
const GREETING = /^(?:hi|hello|hey)\b/i
const INTRODUCTION = /\b(?:live in|living in|from|allergic to)\b/i
/** A value with one of these words is a piece of a sentence. Capitals are spared, for "The Who". */
const NOT_A_VALUE =
  /\b(?:[Ii]|me|my|you|he|she|we|they|it|them|this|that|is|are|was|has|have|had|lives|likes|loves|hates|works|allergic|intolerant|no|not|nothing|anything|everything|never|neither|than|but|if|maybe|because|when|who|which|how|what|tomorrow|yesterday)\b|n't\b/
const TIME = /^(?:\d{1,2}(?:[:.]\d\d)?|noon|five|six|seven|eight|nine|ten)(?: ?(?:[ap]\.?m|o'clock))?(?: tonight)?$/i
const DIETS = 'vegetarian|vegan|pescatarian'
/** Talk about the memory or the chat, which is no fact about the user. */
const ABOUT_MEMORY =
  /^(?:undo|wrong|change|update|correct|fix|replace|add|put|take|wipe|reset|cancel|scratch|not|don'?t|do not|you(?:'re)?|that(?:'?s)?|it(?:'?s| is) (?:not|\S+,? not))\b/i
const SECOND_THOUGHT = /\b(?:no,? wait|I meant?|scratch that|(?:is|are|'s) (?:wrong|incorrect))\b/i
const SEVERITY = 'really|very|pretty|severe|serious|mild|slight|minor|bad|terrible|nasty|strong|deadly|life-threatening'
const NO_ALLERGEN = new RegExp(`\\b(?:an?|with|of|some|many|few|several|multiple|food|seasonal|${SEVERITY})\\b`, 'i')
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

const UNCLEAR: Wish[] = [{ op: 'unclear' }]

const keyFor = (noun: string) => KEYS.find(([pattern]) => pattern.test(noun))?.[1]
const save = (key: string, value: string | number): Wish => ({ op: 'save', key, value })
const freeForm = ({ quote, text }: Clause) => save('memories', quote.length > text.length ? withoutStop(quote) : text)
const isKeyed = ({ op, key }: Wish) => op === 'save' && key !== 'memories'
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
  const items = itemsIn(key === 'allergies' ? list.toLowerCase() : list)
  const end = items.findIndex((item) => (key === 'todos' ? /^(?:it|that|this|them)$/i : NOT_A_VALUE).test(item))
  if (!end) return undefined
  const saves = items
    .slice(0, end < 0 ? undefined : end)
    .map((item) => save(key, item.replace(/^(?:(?:to|both|also) )+/i, '')))
  return list === text && saves.length === items.length ? saves : [...saves, freeForm(context.clause)]
}

const dropped = (key: string) => (list: string) =>
  itemsIn(list.replace(ASIDE, '')).flatMap((value): Wish[] => {
    if (/^(?:it|that|this|them|those|everything|all)$/i.test(value)) return UNCLEAR
    if (!/^(?:any|anything|known)$/i.test(value))
      return [{ op: 'drop', key, value: value.replace(/^(?:to|both) /i, '') }]
    // "Anything except kiwi" must not take kiwi.
    return ASIDE.test(list) ? [] : [{ op: 'drop', key }]
  })

/** "Everything I said", which means all of the memory unless "about" narrows it. */
const ALL =
  "(?:everything|all|it all|what(?= (?:I|you)\\b))(?: (?:that )?(?:I|you)(?:'ve| have)? (?:ever )?(?:said|told (?:you|me)|know|remember))?"

/** What a clause states, as removals. */
function undoing(text: string, context: Context): Wish[] {
  const [main, ...rest] = statedIn({ ...context, clause: { ...context.clause, text, quote: text, corrects: false } })
  if (!main?.key) return UNCLEAR
  return [main, ...rest.filter(({ key }) => key === main.key)].map(({ value }) => ({
    op: 'drop',
    key: main.key,
    value: value?.toString(),
  }))
}

function forget(said: string, context: Context): Wish[] {
  const whole = said.replace(/ from (?:your |my )?memory$/i, '').replace(new RegExp(`^${ALL} about `, 'i'), '')
  const what = whole.replace(/,? (?:but keep|and keep|(?:but |and )?not) my .*/i, '')
  if (new RegExp(`^(?:${ALL}|me|myself|(?:all )?(?:your|my) (?:memory|data))$`, 'i').test(whole))
    return [{ op: 'drop' }]
  if (/^(?:I|I'm|my .* is)\b/i.test(what)) return undoing(what.replace(/^I'm\b/i, 'I am'), context)
  if (ASIDE.test(what) || /^(?:it|that|this|them|everything|what I just|the last)\b/i.test(what)) return UNCLEAR
  const [, before, after] = /^(?:my |the )?(?:(.+) allerg(?:y|ies)|allerg(?:y|ies) to (.+))$/i.exec(what) ?? []
  const allergens = before ?? after
  if (allergens && !/^(?:all(?: of)? )?my$/i.test(allergens)) return dropped('allergies')(allergens)
  return itemsIn(what).map((item) => {
    const value = item.replace(/^(?:all (?:of )?)?(?:my|the) /i, '')
    const key = keyFor(value)
    return key ? { op: 'drop', key } : { op: 'drop', value }
  })
}

/** "I'm X" is a name by its capital. In lower case it takes a self-introduction, and after a mere greeting it is a guess. */
function introduction(text: string, context: Context): Wish[] | undefined {
  const isSomeones = /'s\b/.test(personIn(text) ?? '')
  if (!couldBeName(text) || isSomeones) return undefined
  if (isCapitalized(text)) return named('name', personIn)(text, context)
  const value = !text.includes(' ') && !isAdjective(text) && personIn(text)
  if (value && INTRODUCTION.test(context.message)) return [save('name', value)]
  return value && GREETING.test(context.message) ? [{ op: 'guess', key: 'name', value }] : undefined
}

function possession(noun: string, context: Context, said: string): Wish[] | undefined {
  const value = said.replace(/^(?:called|named) /i, '')
  const key = keyFor(noun)
  if (key === 'name') return named(key, personIn)(value, context)
  if (key === 'city') return named(key, placeIn)(value.replace(/^in /i, ''), context)
  if (key === 'allergies' || key === 'likes') return members(key)(value, context)
  if (key === 'dinner') return dinner(value.replace(/^at /i, ''))
  if (key === 'diet' && new RegExp(`^(?:${DIETS}|keto|halal|kosher|\\w+-free)$`, 'i').test(value))
    return [save(key, value.toLowerCase())]
  if (key || NOT_A_VALUE.test(value)) return undefined
  // "My dog is ill" or "My dog is 5" must not take the place of "My dog is Rex".
  const isName =
    (value !== said || /name$/i.test(noun) || isCapitalized(value)) &&
    couldBeName(value) &&
    personIn(value)?.length === value.length
  const isLasting =
    isName || /favou?rite|motto/i.test(noun) || (/(?:birthday|anniversary|age|number)$/i.test(noun) && /\d/.test(value))
  return isLasting ? [save(`my.${noun.toLowerCase().replace(/'s name$/, '')}`, value)] : undefined
}

const dinner = (time: string) => (TIME.test(time) ? [save('dinner', time)] : undefined)

/** "I am allergic to soy, not eggs". A fact's new value replaces the old one by itself. */
function contrast(text: string, context: Context, other: string): Wish[] | undefined {
  const wishes = statedIn({ ...context, clause: { ...context.clause, text, corrects: true } })
  const [{ key = '' } = {}] = wishes
  if (!wishes.every(isKeyed)) return undefined
  return ['allergies', 'likes', 'todos'].includes(key) ? [...wishes, ...dropped(key)(other)] : wishes
}

/** A denial takes back what its opposite states. If that has no key, the denial is a free-form memory too. */
function denial(opposite: string, context: Context): Wish[] {
  const drops = undoing(opposite, context)
  return drops[0]?.key === 'memories' ? [...drops, freeForm(context.clause)] : drops
}

const RULES: Rule[] = [
  [/^(?:remove|take|cross|delete) (.+) (?:from|off) (?:my|the) (?:\S+ )?list$/i, dropped('todos')],
  [/^(?:remove|take|delete) (.+) (?:from|off) my allerg/i, dropped('allergies')],
  [/^(?:remove|take|delete) (.+) (?:from|off) my (?:likes|hobbies|interests)$/i, dropped('likes')],
  [
    /^(?:forget|delete|remove|erase|(?:clear|drop|wipe)(?= my| your| all| everything)|get rid of|stop remembering) (?:about |that )?(.+)/i,
    forget,
  ],
  [/^(.+?)(?<! am| is| are| do),? (?:and |but )?(?:not|instead of|rather than) (.+)/i, contrast],
  [
    /^(?:(?:everyone|everybody|people|(?:my )?friends) calls? me|call me|I am called|I go by|(?:the )?name's|name is) (.+)/i,
    named('name', personIn),
  ],
  [
    /^(?:this is|it's) (\S+)(?: speaking| here)?$|^(\S+) here$/i,
    (one, context, other) =>
      GREETING.test(context.message) || / (?:speaking|here)$/i.test(context.clause.text)
        ? introduction(one || other, context)
        : undefined,
  ],
  [
    /^(?:I|we) (?:live in|reside in|(?:have )?(?:moved|relocated) to|am (?:living|based) in) (.+)/i,
    named('city', placeIn),
  ],
  [/^I (?:have )?moved from .+? to (.+)/i, named('city', placeIn)],
  [/^I (?:don't live in|am not living in|never lived in|(?:have )?moved (?:out of|away from)) (.+)/i, dropped('city')],
  [/^I (?:have )?left (\p{Lu}.*)/u, dropped('city')],
  [/^I am from (.+)/i, named('my.hometown', placeIn)],
  [/^I am (\d{1,3})(?: years old)?$/i, (age) => [save('my.age', age)]],
  [new RegExp(`^I (?:am|went|have gone|became) (?:a )?(${DIETS})$`, 'i'), (diet) => [save('diet', diet.toLowerCase())]],
  [new RegExp(`^I (?:have )?stopped being (?:a )?(${DIETS})$`, 'i'), dropped('diet')],
  [/^I eat meat(?: again)?$/i, () => [save('diet', 'eats meat')]],
  [/^I (?:am not allergic|don't have an allergy) to (.+)/i, dropped('allergies')],
  [
    /^I (?:don't have|have no|(?:have )?never had|outgrew|have outgrown) (?:an? |my )?(.+) allerg(?:y|ies)$/i,
    dropped('allergies'),
  ],
  [/^my (.+) allerg(?:y|ies) (?:(?:is|are|has|have) gone|went away)$/i, dropped('allergies')],
  [/^I can eat (.+?) again$/i, dropped('allergies')],
  [/^I (?:(?:don't have|have no) allergies|am not allergic)$/i, () => [{ op: 'drop', key: 'allergies' }]],
  [/^I (?:am allergic|have (?:got )?(?:an? )?(?:\w+ )?allerg(?:y|ies)) to (.+)/i, members('allergies')],
  [
    new RegExp(`^I have (?:got )?(?:an? )?(?:(?:${SEVERITY}),? )*(.+) allerg(?:y|ies)$`, 'i'),
    (list, context) => (NO_ALLERGEN.test(list) ? undefined : members('allergies')(list, context)),
  ],
  [
    /^I have an? (\p{L}+) (?:called|named) (.+)/iu,
    (noun, context, name) => possession(noun, context, `called ${name}`),
  ],
  [/^I (?:don't (?:like|love|enjoy)|hate|dislike) (.+)/i, dropped('likes')],
  [/^I (?:like|love|enjoy|am into) (.+)/i, members('likes')],
  [/^(?:add|put) (.+) (?:to|on) (?:my|the) (?:\S+ )?list$/i, members('todos')],
  [/^remind me to (.+)/i, (task) => [save('todos', task)]],
  [
    /^I (?:have )?walked (\d[\d,]{0,8}) (?:more )?steps$/i,
    // Steps add up, so a corrected count would be counted on top of the wrong one.
    (count, { clause }) => (clause.corrects ? UNCLEAR : [save('steps', Number(count.replace(/,/g, '')))]),
  ],
  [/^dinner is at (.+)/i, dinner],
  [/^(I am|my [\p{L}' ]{1,40}? (?:is|are)) not (.+)/iu, (start, context, rest) => denial(`${start} ${rest}`, context)],
  [/^I don't (.+)/i, (rest, context) => denial(`I ${rest}`, context)],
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
  const { text, corrects } = context.clause
  if (WITHDRAWN.test(text) || SECOND_THOUGHT.test(text)) return UNCLEAR
  for (const [pattern, wishesOf] of RULES) {
    const [found, first = '', second = ''] = pattern.exec(text) ?? []
    const wishes = found && wishesOf(first, context, second)
    if (wishes && wishes.length > 0 && wishes.every(fits)) return wishes
  }
  if (SMALL_TALK.test(text)) return []
  // "No, the other one" means nothing later, away from what it answers.
  const isFragment = corrects && !/^(?:I|my|we)\b/i.test(text)
  return isFragment || ABOUT_MEMORY.test(text) ? UNCLEAR : [freeForm(context.clause)]
}

/** A statement that no rule knows is kept as a free-form memory. */
export function wishesIn(clause: Clause, message: string): Wish[] {
  if (!clause.asks) return statedIn({ clause, message })
  return HUNCHES.flatMap(([pattern, guess]) => {
    const found = pattern.exec(clause.text)?.[1]
    return (found && guess(found)) || []
  }).filter(fits)
}

/** A dislike or a departure is news, also where there is nothing to take back. */
export const isNews = ({ text }: Clause): boolean =>
  /^I (?:don't (?:like|love|enjoy|eat)|hate|dislike|can eat|(?:have )?(?:left|moved)) /i.test(text)
