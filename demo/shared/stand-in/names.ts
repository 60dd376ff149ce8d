// Tells a name from the words around it.

const CAPITALIZED = "\\p{Lu}[\\p{L}\\p{M}'.-]*"
const PARTICLES = 'de|da|do|del|di|la|van|von|der|bin|upon|am|of'
const PERSON = new RegExp(`^${CAPITALIZED}(?: (?:(?:${PARTICLES}) )*${CAPITALIZED})*`, 'u')
const PLACE = new RegExp(`^(?:the )?${CAPITALIZED}(?:,? (?:(?:${PARTICLES}|and) )*${CAPITALIZED})*`, 'u')
const NEXT_PHRASE = /(?:,| (?:and|but|with|since|for|near|in|on|at|from|last|this|next|to|by|when|because)\b).*/i
/** After a name, these leave it open whether the name holds: "Porto or Braga". */
const DOUBT = /\b(?:or|if|unless|until|then|no|not|sorry|actually|maybe|weekends|summers?|winters?)\b/i
const MOST_WORDS = 3

/** What follows "I'm", "call me" or "I live in", and is no name. */
const NOT_A_NAME = new RegExp(
  `^(?:${[
    'a|an|the|my|our|your|not|so|in|on|at|here|there|back|home|later|tomorrow|tonight|when|if|maybe|off|out|into',
    'fine|good|great|ok|okay|well|new|sorry|sure|ready|done|busy|happy|sad|sick|ill|tired|bored|hungry|cold|late|curious',
    'married|single|retired|pregnant|diabetic|confused|excited|interested|lost|free|old|young|fear|hope|town|\\p{L}{3,}ing',
    'crazy|drunk|nice|big|small|long|short|hard|secret|private|unknown|different|just|only|very|too|still',
    'thirsty|sleepy|angry|lonely|alright|awake|alone|gluten|lactose|coeliac|celiac|asthmatic|deaf|blind',
    'jewish|muslim|christian|catholic|hindu|buddhist|\\p{L}{3,}ese|\\p{L}{2,}(?:arian|anian)|english|british|irish|scottish|welsh|french|dutch',
    'german|spanish|italian|greek|polish|swedish|danish|finnish|norwegian|swiss|turkish|russian|ukrainian|american',
    'canadian|mexican|brazilian|indian|korean|australian|nigerian|european|african|asian',
  ].join('|')})(?![\\p{L}])`,
  'iu',
)

export const isCapitalized = (text: string): boolean => /^\p{Lu}/u.test(text)
export const couldBeName = (text: string): boolean => !NOT_A_NAME.test(text)
/** By its ending, in lower case: "stressed", "nervous". */
export const isAdjective = (text: string): boolean => /^\p{Ll}{3,}(?:(?<!m)ed|ful|ous|less|able|ish)$/u.test(text)

function leading(pattern: RegExp, text: string): string | undefined {
  const [capitalized] = pattern.exec(text) ?? []
  const words = capitalized ?? text.replace(NEXT_PHRASE, '')
  const rest = text.slice(words.length)
  if (DOUBT.test(rest) || (rest && rest.search(NEXT_PHRASE) !== 0)) return undefined
  if (capitalized) return capitalized
  const isName =
    /^[\p{Ll}\p{Lo}\p{M}'. -]+$/u.test(words) && words.split(' ').length <= MOST_WORDS && !DOUBT.test(words)
  if (!isName || (!couldBeName(words) && !/^new \p{L}|^(?:bei|nan)jing/u.test(words))) return undefined
  return words.replace(/(?<=^|[ -])\p{Ll}/gu, (letter) => letter.toUpperCase())
}

/** The name that the text starts with. One that was typed in lower case gets its capitals. */
export const personIn = (text: string): string | undefined => leading(PERSON, text)
export const placeIn = (text: string): string | undefined => (isAdjective(text) ? undefined : leading(PLACE, text))
