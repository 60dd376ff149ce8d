// How much an assistant's messages count. What a memory is asked is mostly in what the user said, while a reply repeats
// the user's words, and a long one has a little of every subject.
import type { Entry } from './entry.js'

/** A reply with up to this many words, stop words aside, is ordinary talk. */
const SHORT_REPLY = 30
const LONG_REPLY_WEIGHT = 0.5
const WEIGHT_IF_ABOUT_USER = 0.6

/** "I", "my" and their like in the commoner languages, or "user", as a model would ask. */
const ABOUT_USER =
  /(?:^|[\s¿])(?:i|me|my|mine|user|yo|mis?|eu|meus?|minhas?|je|j|mon|mes|mi[aeo]|miei|ich|mein\w*|ik|mijn|я|меня|мо[йяеёию])(?=$|[\s'’,.?!])|[我私僕]/i
/** "You told me", "did you suggest", "your answer" and so on. "Can you suggest" asks for something new. */
const ABOUT_REPLY =
  /\b(?:did you|you(?:'ve|'d| have| had)? (?:\w+ly )?(?:said|told|gave|wrote|made|\w{2,}[^e\s]ed)|your (?:\w+ )?(?:answer|reply|advice|suggestion|recommendation|list)s?|assistant|(?:previous|earlier|last) (?:chat|conversation))\b/i

const isReply = ({ item }: Entry) => item.found.role === 'assistant'

/** From 1 down to a half, as a reply gets longer. 1 for anything else. */
export function brevityOf(entry: Entry): number {
  if (entry.length <= SHORT_REPLY || !isReply(entry)) return 1
  return Math.max(LONG_REPLY_WEIGHT, Math.sqrt(SHORT_REPLY / entry.length))
}

/** What to multiply an entry's score by, for this query. */
export function roleWeights(query: string): (entry: Entry) => number {
  if (ABOUT_REPLY.test(query)) return () => 1
  if (!ABOUT_USER.test(query)) return brevityOf
  return (entry) => (isReply(entry) ? Math.min(WEIGHT_IF_ABOUT_USER, brevityOf(entry)) : 1)
}
