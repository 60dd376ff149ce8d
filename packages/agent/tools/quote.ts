import { type Message, textOf } from '../../prompt/index.js'
import { subjectTerms, termsOf } from '../search/index.js'

/** Words that really occur in a user's message. */
export interface Statement {
  readonly quote: string
  readonly messageId: string | undefined
  /** The message's place in the conversation, or -1 if it came before what is loaded of that. */
  readonly index: number
  /** An app's own messages may have no time. */
  readonly saidAt: number | undefined
}

/** Memory or tool output that an app has pasted into a user's message, up to its closing tag or the end. */
const PASTED =
  /<((?:memory|recall|notes?|block|loaded|rules|section|summary|tool|function)[\w-]*)(?:\s[^<>]*)?>[\s\S]*?(?:<\/\1>|$)/gi
const SPACED_LETTER = /[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\p{N}]/u
/** Words of assent and courtesy, which fit any claim at all. */
const FILLER = new Set(termsOf('yes yeah ok okay sure right please thanks thank hi hello hey good great fine lot'))
export const LONGEST_QUOTE = 2000

/** The text without the differences that copying brings: case, spacing, and the style of quotation marks. */
export const plain = (text: string): string =>
  text.normalize('NFKC').toLowerCase().replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s+/g, ' ').trim()

export const contentOf = (text: string) => subjectTerms(text).filter((term) => !FILLER.has(term))

/** The share of the text's content words that the quote has too. */
export function overlap(text: string, quote: string): number {
  const terms = contentOf(text)
  const quoted = new Set(contentOf(quote))
  return terms.filter((term) => quoted.has(term)).length / (terms.length || 1)
}

function holdsWhole(text: string, words: string): boolean {
  const joins = (left = '', right = '') => SPACED_LETTER.test(left) && SPACED_LETTER.test(right)
  for (let at = text.indexOf(words); at >= 0; at = text.indexOf(words, at + 1)) {
    if (!joins(text[at - 1], words[0]) && !joins(words[words.length - 1], text[at + words.length])) return true
  }
  return false
}

/** A user's message without the memory or tool output that an app has pasted into it. */
export const ownWordsOf = (message: Message): string => textOf(message).replace(PASTED, '\0')

/** The latest user message that holds the quote, or why there is none. */
export function findStatement(conversation: readonly Message[], quote: string): Statement | string {
  const words = plain(quote).replace(/^["']+|["'.]+$/g, '')
  if (!words) return 'it has no quote'
  if (quote.length > LONGEST_QUOTE) return `the quote is over ${LONGEST_QUOTE} characters`
  for (let index = conversation.length - 1; index >= 0; index--) {
    const message = conversation[index] as Message & { saidAt?: unknown }
    if (message.role !== 'user' || !holdsWhole(plain(ownWordsOf(message)), words)) continue
    const saidAt = typeof message.saidAt === 'number' ? message.saidAt : undefined
    return { quote, messageId: message.id, index, saidAt }
  }
  return "the quote is not in any of the user's messages"
}
