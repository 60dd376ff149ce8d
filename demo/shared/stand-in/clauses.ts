// Cuts a message into clauses, and brings each to a plain form that a few patterns can match.

import { couldBeName } from './names.js'

export interface Clause {
  /** As the user wrote it. */
  readonly quote: string
  /** With no greeting, contraction or filler: "I am allergic to kiwi" for "Oh, I'm also allergic to kiwi!" */
  readonly text: string
  /** A question or a request, which states nothing. */
  readonly asks: boolean
  /** It opens with "no", "sorry" or the like. */
  readonly corrects: boolean
}

/** A message of the user's. */
export interface Said {
  readonly text: string
  readonly clauses: readonly Clause[]
}

const SENTENCE_END = /((?<=[.!?])(?<!\b(?:St|Dr|Mr|Mrs|Ms|Mt|[A-Z])\.) | ?[;\n]\s*)/
const QUESTION =
  "what|what['’]?s|where|who|when|why|how|which|(?:do|does|did|am|is|are|can|could|should|will|would) (?:I|you|my|it|there|we)"
const REQUEST =
  'tell|show|give|find|write|help|suggest|recommend|explain|book|make|list|translate|describe|pretend|search|plan|let|any (?:ideas?|tips|suggestions|advice)|I wonder|I want to know|remind me wh\\w+'
const ADVERBS = 'also|really|just|currently|now|still|actually|very|severely|highly|quite|recently|absolutely|totally'
/** What follows "and" when "I" or "I am" is left out. */
const AFTER_I = "live|work|moved|have|like|love|enjoy|hate|walked|don['’]?t|am"
const AFTER_I_AM = '(?:not |no longer )?(?:allergic|(?:a )?(?:vegan|vegetarian|pescatarian)$)|living|based|from'
const AFTER_I_HAVE = 'an? \\p{L}+ (?:called|named|allergy)'
const NO_SUBJECT = `(?:(?:${ADVERBS}) )?(?:${AFTER_I}|${AFTER_I_AM.replace('$', '(?=[,.!]| and| but|$)')})`
const CLAUSE_START = [
  "I|im|we|it['’]s|you|call me|forget|remind me|add|remove|please|dinner is|thanks",
  "my [\\p{L}' ]{1,40}?(?:'s| is| are| has| lives)",
  NO_SUBJECT,
  QUESTION,
  'tell me',
  AFTER_I_HAVE,
].join('|')
const CONJUNCTION = 'and|but|so|because|though|although|plus'
const JOIN = new RegExp(
  `((?:,? (?:${CONJUNCTION})(?: also| now)?,?|,| [-–—&]) )(?=(?:${CLAUSE_START})(?![\\p{L}]))(?!(?:which|who|where|when) (?!is my|do|am))`,
  'iu',
)
/** "my name is maria i live in lisbon", but not "I'm glad I live in Lisbon". */
const RUN_ON =
  /^((?:hi|hello|hey|my name is|call me|i['’]?m|i am|i live in)\b.*?)(?<![ '’](?:that|if|when|where|while|sure|glad|afraid|am|not|now|currently|still|i?m|why|what|how|as|since|think|thinking|saying|told)) ((?:i['’]?m|i am|i live|i have|i like|i love|living in|my \w+ is|can you) .*)$/i
const POLITE =
  /^(?:(?:can|could|would|will) you|you can|I(?: want| need|'d like| would like) you to) (?:please |just )*(?=(?:remember|forget|add|remove|remind|call|note|delete|erase|change|update)\b(?! me (?:wh|how|of)))|^I(?: want|'d like) to (?=(?:forget|remove|delete|erase|change|update) my )/i
/** An order, even with a question mark. */
const REMOVAL = /^(?:forget|remove|delete|erase)\b/i
const CORRECTION =
  "actually|sorry|oops|whoops|nope|nah|correction|my (?:bad|mistake)|I meant?(?: to say)?|I said|(?:(?:that's|that is|you're|you are) )?(?:wrong|not right|incorrect)(?=[,:.!]| I| my)|(?:no|wait)(?=[,:.!]|$| (?:I|im|my|it'?s|no|wait|sorry|actually|call me)\\b)"
const LEAD = new RegExp(
  `^(?:(?:${CORRECTION}|hi there|hi|hello|hey|good (?:morning|afternoon|evening|night)|oh|ok|okay|well|also|and|but|so|now|btw|by the way|(?:it )?turns out(?: that)?|fyi|please|yes|yeah|thanks|thank you|(?:remember|note|don't forget)(?: that|:|(?= I| my))|I (?:think|guess)(?= I|$))(?![\\p{L}-])[,:!.]? *)+`,
  'iu',
)
const TRAIL =
  /(?:,? (?:too|as well|(?:right )?now|at the moment|any ?more|these days|nowadays|a lot|very much|though|unfortunately|sadly|please|today|by the way|btw|after all|at all|instead|actually))+$/i

/** What follows in the sentence is supposed, or is someone else's word. */
const SUPPOSED = /\b(?:if|unless|wish|imagine|dreams?|suppose|maybe|perhaps|(?<!I )said|says|thinks|told me)\b/i
const OPEN_QUOTE = /(?:^|\s)["“][^"”]*$/
const OTHER_SUBJECT =
  /^(?!(?:I|im|we|my name)\b).*(?:\b(?:is|are|was|has|lives|likes|loves|works)|'s)\b|\b(?:he|she|they|who)\b/i
/** It takes back the whole message, or keeps it out of memory. */
export const WITHDRAWN = /\b(?:kidding|joking|jk|(?<!\bI )(?:don['’]?t|do not|never) (?:save|store|remember|keep))\b/i

/** The facts that "I meant Porto" can correct, by the words that bring them up. */
const SUBJECTS = { name: /\b(?:my name|call me|who am I)\b/i, city: /\b(?:I (?:don't )?live|my city|I moved to)\b/i }

/** Cuts at each separator, unless the two sides only make sense together. */
function cut(text: string, separator: RegExp, isOpen: (left: string) => boolean): string[] {
  const [first = '', ...rest] = text.split(separator)
  const pieces = [first]
  for (let index = 0; index < rest.length; index += 2) {
    const [left = '', between = '', right = ''] = [pieces.pop(), rest[index], rest[index + 1]]
    // "My son is five and allergic to nuts"
    const isOfAnother = new RegExp(`^${NO_SUBJECT}\\b`, 'i').test(right) && OTHER_SUBJECT.test(opened(left))
    pieces.push(...(isOfAnother || isOpen(left) ? [left + between + right] : [left, right]))
  }
  return pieces
}

const opened = (quote: string) => quote.replace(/’/g, "'").replace(LEAD, '')
const isSupposed = (text: string) => SUPPOSED.test(text) || OPEN_QUOTE.test(text)

function splitRunOn(text: string): string[] {
  const [, first, rest] = RUN_ON.exec(text) ?? []
  return first && rest && !isSupposed(first) ? [first, ...splitRunOn(rest)] : [text]
}

function plain(text: string, earlier: string): string {
  const followsOwn = /\b(?:I|im|my name)\b/i.test(earlier)
  const starts = (words: string) => new RegExp(`^(?:(?:${ADVERBS}) )?(?:${words})\\b`, 'i').test(text)
  const subject = starts(AFTER_I_AM) ? 'I am ' : starts(followsOwn ? AFTER_I : 'live in') ? 'I ' : ''
  return (subject + text)
    .replace(new RegExp(`^(?=${AFTER_I_HAVE})`, 'iu'), /\bI(?: have|['’]ve)\b/i.test(earlier) ? 'I have ' : '')
    .replace(/^i'?m\b/i, 'I am')
    .replace(/^i've\b/i, 'I have')
    .replace(/^([Mm]y (?:name|\p{L}+(?='s (?:\p{Lu}|called |not ))))'s /u, '$1 is ')
    .replace(/^(my [\p{L}' ]+? (?:is|are))n'?t\b/iu, '$1 not')
    .replace(/^(my [\p{L}' ]+? (?:is|are))(?: (?:actually|really|now|still|just))+(?= )/iu, '$1')
    .replace(/^(?:change|update|correct|set) (my [\p{L}' ]+?)(?: from .+?)? to /iu, '$1 is ')
    .replace(new RegExp(`(?<=^I(?: am| have| do| don't| not)*)(?: (?:${ADVERBS}))+(?= )`, 'gi'), '')
    .replace(/^I (?:am no longer|was never)\b/i, 'I am not')
    .replace(/^I (?:no longer|do not|dont)\b/i, "I don't")
    .replace(/^(I am|[Mm]y .+? is) not (\p{Lu}.*?),? but (\p{Lu}.*)/u, '$1 $3, not $2')
    .replace(/^I am not allergic to (?!any)(.+?)(?:,? but to|, just|, only) (.+)/i, 'I am allergic to $2, not $1')
    .replace(/^I don't live in (.+?),? but in (.+)/i, 'I live in $2, not $1')
    .replace(/, (?:by the way|btw|unfortunately|sadly|I think),/gi, ',')
    .replace(TRAIL, '')
}

function clauseOf(quote: string, earlier: string): Clause {
  const isOrder = POLITE.test(opened(quote)) || REMOVAL.test(opened(quote))
  const text = opened(quote)
    .replace(POLITE, '')
    .replace(LEAD, '')
    .replace(/(?:[\s.,!?\p{Extended_Pictographic}]|\uFE0F|:-?[()D])+$/u, '')
  const asks = !isOrder && (/\?\W*$/.test(quote) || new RegExp(`^(?:${QUESTION}|${REQUEST})\\b`, 'i').test(text))
  const lead = `${earlier} ${quote.slice(0, quote.length - opened(quote).length)}`.trim()
  const corrects = /\b(?:no|nope|nah|actually|sorry|w?h?oops|wait|correction|meant?|wrong|bad|mistake)\W*$/i.test(lead)
  return { quote, text: asks ? text : plain(text, earlier), asks, corrects }
}

/** "My city is Porto" for "No, it's Porto", if what came before was about the city alone. */
function completed(clause: Clause, before: readonly Clause[]): Clause {
  const subjects = Object.entries(SUBJECTS).filter(([, words]) => before.every(({ text }) => words.test(text)))
  const [, value] = /^(?:[Ii]t(?:'?s| is) )?(\p{Lu}\p{L}+(?: \p{Lu}\p{L}+)*(?:,? not .+)?)$/u.exec(clause.text) ?? []
  const corrects = clause.corrects || /\b(?:not|don't|wrong)\b/.test(before.at(-1)?.text ?? '')
  const isName = value && (value.includes(' ') || couldBeName(value))
  const isComplete = clause.asks || !corrects || !isName || subjects.length !== 1
  return isComplete ? clause : { ...clause, text: `my ${subjects[0]?.[0]} is ${value}` }
}

/** `previous` is the user's message before this one, which this one may correct. */
export function clausesOf(message: string, previous = ''): Clause[] {
  if (WITHDRAWN.test(message)) return [{ quote: message, text: message, asks: false, corrects: true }]
  const clauses = cut(message.replace(/[^\S\n]+/g, ' '), SENTENCE_END, (left) => OPEN_QUOTE.test(left) || !opened(left))
    .flatMap((sentence) => {
      const quotes = cut(sentence.trim(), JOIN, isSupposed).flatMap(splitRunOn)
      return quotes.map((quote, index) => clauseOf(quote, quotes.slice(0, index).join(' ')))
    })
    .filter(({ text }) => /[\p{L}\p{N}]/u.test(text))
  return clauses.map((clause, index) =>
    completed(clause, index || !previous ? clauses.slice(0, index) : clausesOf(previous)),
  )
}
