import { pinOf } from '../../core/index.js'
import { estimateTokens, renderKeys, type Turn } from '../../prompt/index.js'
import { GUIDE } from '../../prompt/journal/blocks.js'
import { messageTokens } from '../../prompt/turn/assemble.js'

/** Against plain input: Anthropic's prices for reading its cache, and for writing to it for five minutes. */
export const PRICES = { cached: 0.1, fresh: 1.25 } as const

/** Estimated tokens, and their price in tokens of plain input. */
export interface Bill {
  readonly cached: number
  readonly fresh: number
  readonly price: number
}

export interface Cost {
  readonly actual: Bill
  /** The same conversation, with the current facts at the top of each request. */
  readonly onTop: Bill
}

const bill = (cached: number, total: number): Bill => ({
  cached,
  fresh: total - cached,
  price: cached * PRICES.cached + (total - cached) * PRICES.fresh,
})

const systemTokens = (blocks: Turn['system']) => blocks.reduce((sum, { text }) => sum + estimateTokens(text), 0)

const withoutMemory = (messages: Turn['messages']) =>
  messages
    .map((message) => ({ ...message, content: message.content.filter((part) => !('memory' in part && part.memory)) }))
    .filter(({ content }) => content.length)

/**
 * Memory on top is given every advantage: it pays for no guide and no recall, its instructions stay cached, and it
 * misses only on a turn where a fact changed or where factweave misses too.
 */
export function costOf({ tools, system, messages, prefix, changed, rebase, omitted, view }: Turn): Cost {
  const tokens = (some: Turn['messages']) => messageTokens(some, estimateTokens)
  const ofTools = tools.length ? estimateTokens(JSON.stringify(tools)) : 0
  const repeated = messages.slice(0, prefix.messages)
  const actual = bill(
    prefix.system ? ofTools + systemTokens(system.slice(0, prefix.system)) + tokens(repeated) : 0,
    ofTools + systemTokens(system) + tokens(messages),
  )

  const hidden = new Set(omitted)
  const keys = view.entries().flatMap(([key]) => (hidden.has(key) ? [] : key))
  const head = ofTools + estimateTokens(system[0]?.text.replace(GUIDE.text, '').trimEnd() ?? '')
  const facts = estimateTokens(renderKeys(pinOf(view), keys, {}).text)
  const kept = changed.length || rebase ? head : head + facts + tokens(withoutMemory(repeated))
  return { actual, onTop: bill(prefix.system ? kept : 0, head + facts + tokens(withoutMemory(messages))) }
}
