// Cuts a message into clauses, and brings each to a plain form that a few patterns can match.

export interface Clause {
  /** As the user wrote it. */
  readonly quote: string
  /** With no greeting, contraction or filler: "I am allergic to kiwi" for "Oh, I'm also allergic to kiwi!" */
  readonly text: string
  /** A question or a request, which states nothing. */
  readonly asks: boolean
}

const SENTENCE_END = /(?<=[.!?])(?<!\b(?:St|Dr|Mr|Mrs|Ms|Mt|[A-Z])\.)\s+|\s*[;\n]\s*/
const QUESTION =
  "what|what['’]?s|where|who|when|why|how|which|(?:do|does|did|am|is|are|can|could|should|will|would) (?:I|you|my|it|there|we)"
const REQUEST =
  'tell|show|give|find|write|help|suggest|recommend|explain|book|make|list|translate|describe|pretend|search|plan|let|any (?:ideas?|tips|suggestions|advice)|I wonder|I want to know|remind me wh\\w+'
const ADVERBS = 'also|really|just|currently|now|still|actually|very|severely|highly|quite|recently|absolutely|totally'
/** What follows "and" when "I" or "I am" is left out. */
const AFTER_I = "live|work|moved|have|like|love|enjoy|hate|walked|don['’]?t|am"
const AFTER_I_AM = '(?:not |no longer )?(?:allergic|(?:a )?(?:vegan|vegetarian|pescatarian)$)|living|based|from'
const CLAUSE_START = [
  "I|im|we|it['’]s|you|call me|forget|remind me|add|remove|please|dinner is|thanks",
  "my [\\p{L}' ]{1,40}?(?:'s| is| are| has| lives)",
  `(?:(?:${ADVERBS}) )?(?:${AFTER_I}|${AFTER_I_AM.replace('$', '(?=[,.!]| and| but|$)')})`,
  QUESTION,
  'tell me',
  'an? \\p{L}+ (?:called|named)',
].join('|')
const CONJUNCTION = 'and|but|so|because|though|although|plus'
const JOIN = new RegExp(
  `(?:,? (?:${CONJUNCTION})(?: also| now)?,?|,| [-–—&]) (?=(?:${CLAUSE_START})(?![\\p{L}]))(?!(?:which|who|where|when) (?!is my|do|am))`,
  'iu',
)
/** "my name is maria i live in lisbon", but not "I'm glad I live in Lisbon". */
const RUN_ON =
  /^((?:hi|hello|hey|my name is|call me|i['’]?m|i am|i live in)\b.*?)(?<![ '’](?:that|if|when|where|while|sure|glad|afraid|am|not|now|currently|still|i?m|why|what|how|as|since|think|thinking|saying|told)) ((?:i['’]?m|i am|i live|i have|i like|i love|living in|my \w+ is) .*)$/i
const POLITE =
  /^(?:(?:can|could|would|will) you|you can|I(?: want| need|'d like| would like) you to) (?:please |just )*(?=(?:remember|forget|add|remove|remind|call|note|delete|erase)\b(?! me (?:wh|how|of)))/i
/** An order, even with a question mark. */
const REMOVAL = /^(?:forget|remove|delete|erase)\b/i
const LEAD =
  /^(?:(?:hi there|hi|hello|hey|good (?:morning|afternoon|evening)|oh|ok|okay|well|actually|also|and|but|so|now|btw|by the way|(?:it )?turns out(?: that)?|fyi|please|yes|no(?=,)|sorry|thanks|thank you|(?:remember|note|don't forget)(?: that|:|(?= I| my))|I (?:think|guess)(?= I))(?![\p{L}-])[,:!.]? *)+/iu
const TRAIL =
  /(?:,? (?:too|as well|now|any ?more|these days|nowadays|a lot|very much|though|please|today|by the way|btw|after all|at all|instead|actually))+$/i

function splitRunOn(text: string): string[] {
  const [, first, rest] = RUN_ON.exec(text) ?? []
  return first && rest ? [first, ...splitRunOn(rest)] : [text]
}

function plain(text: string, followsOwn: boolean): string {
  const starts = (words: string) => new RegExp(`^(?:(?:${ADVERBS}) )?(?:${words})\\b`, 'i').test(text)
  const subject = starts(AFTER_I_AM) ? 'I am ' : starts(followsOwn ? AFTER_I : 'live in') ? 'I ' : ''
  return (subject + text)
    .replace(/^(?=an? \p{L}+ (?:called|named) )/iu, followsOwn ? 'I have ' : '')
    .replace(/^i'?m\b/i, 'I am')
    .replace(/^i've\b/i, 'I have')
    .replace(/^(my [\p{L} ]+?)'s (?!name\b)/iu, '$1 is ')
    .replace(new RegExp(`(?<=^I(?: am| have| do| don't| not)*)(?: (?:${ADVERBS}))+(?= )`, 'gi'), '')
    .replace(/^I am no longer\b/i, 'I am not')
    .replace(/^I (?:no longer|do not|dont)\b/i, "I don't")
    .replace(/, (?:by the way|btw|unfortunately|sadly|I think),/gi, ',')
    .replace(TRAIL, '')
}

function clauseOf(quote: string, followsOwn: boolean): Clause {
  const opened = quote.replace(/’/g, "'").replace(LEAD, '')
  const isOrder = POLITE.test(opened) || REMOVAL.test(opened)
  const text = opened
    .replace(POLITE, '')
    .replace(LEAD, '')
    .replace(/(?:[\s.,!?\p{Extended_Pictographic}]|\uFE0F|:-?[()D])+$/u, '')
  const asks = !isOrder && (/\?\W*$/.test(quote) || new RegExp(`^(?:${QUESTION}|${REQUEST})\\b`, 'i').test(text))
  return { quote, text: asks ? text : plain(text, followsOwn), asks }
}

export function clausesOf(message: string): Clause[] {
  return message.split(SENTENCE_END).flatMap((sentence) => {
    const quotes = sentence.replace(/\s+/g, ' ').trim().split(JOIN).flatMap(splitRunOn)
    const isOwn = (quote: string) => /\b(?:I|im|my name)\b/i.test(quote)
    return quotes
      .map((quote, index) => clauseOf(quote, quotes.slice(0, index).some(isOwn)))
      .filter(({ text }) => /[\p{L}\p{N}]/u.test(text))
  })
}
