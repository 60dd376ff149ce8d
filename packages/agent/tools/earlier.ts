import { linksIn, type Replica } from '../../core/index.js'
import { MESSAGE, messageOf, type Turn } from '../../prompt/index.js'
import { BRIEF_WAIT_MS, type Findable, searchSpace } from '../search/index.js'
import { findStatement, LONGEST_QUOTE, type Statement } from './quote.js'

const MOST_LOOKED_AT = 10

/**
 * Looks for a quote in the part of the thread that a summary covers, and that the turn has not loaded. Undefined means
 * that the turn's own messages decide.
 */
export async function findEarlierStatement(
  replica: Replica,
  { threadId, conversation }: Pick<Turn, 'threadId' | 'conversation'>,
  quote: string,
  signal: AbortSignal | undefined,
): Promise<Statement | string | undefined> {
  const { ledger } = replica
  if (!quote || quote.length > LONGEST_QUOTE) return undefined
  if (typeof findStatement(conversation, quote) !== 'string') return undefined
  const first = ledger.records(MESSAGE, threadId).find((record) => messageOf(record)?.id === conversation[0]?.id)
  if (!first || !linksIn(first, 'up').length) return undefined
  const filter = ({ thread, role, saidAt }: Findable) =>
    thread === threadId && role === 'user' && saidAt <= first.saidAt
  const options = { limit: MOST_LOOKED_AT, kinds: ['message'] as const, filter, signal }
  const { hits, partial } = await searchSpace(replica, quote, options, BRIEF_WAIT_MS)
  const said = hits.map(({ key, text, saidAt }) => ({ id: key, role: 'user' as const, content: text, saidAt }))
  const found = findStatement(
    said.sort((a, b) => a.saidAt - b.saidAt),
    quote,
  )
  if (typeof found !== 'string') return { ...found, index: -1 }
  return partial === 'offline'
    ? 'this device is offline, and the quote is in none of the messages that it holds'
    : found
}
