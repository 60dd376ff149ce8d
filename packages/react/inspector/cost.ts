import { pinOf } from '../../core/index.js'
import { estimateTokens, renderKeys, type Turn } from '../../prompt/index.js'
import { GUIDE } from '../../prompt/journal/blocks.js'
import { PRICES } from '../../prompt/render/tokens.js'
import { messageTokens, tokensOfTurn } from '../../prompt/turn/assemble.js'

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

const withoutMemory = (messages: Turn['messages']) =>
  messages
    .map((message) => ({ ...message, content: message.content.filter((part) => !('memory' in part && part.memory)) }))
    .filter(({ content }) => content.length)

/**
 * Memory on top is given every advantage: it pays for no guide and no recall, its instructions stay cached, and it
 * misses only on a turn where a fact changed or where factweave misses too.
 */
export function costOf(turn: Turn): Cost {
  const { tools, system, messages, prefix, changed, rebase, omitted, view } = turn
  const tokens = (some: Turn['messages']) => messageTokens(some, estimateTokens)
  const ofTools = tools.length ? estimateTokens(JSON.stringify(tools)) : 0
  const repeated = messages.slice(0, prefix.messages)
  const { cached, total } = tokensOfTurn(turn, estimateTokens)

  const hidden = new Set(omitted)
  const keys = view.entries().flatMap(([key]) => (hidden.has(key) ? [] : key))
  const head = ofTools + estimateTokens(system[0]?.text.replace(GUIDE.text, '').trimEnd() ?? '')
  const facts = estimateTokens(renderKeys(pinOf(view), keys))
  const kept = changed.length || rebase ? head : head + facts + tokens(withoutMemory(repeated))
  return {
    actual: bill(cached, total),
    onTop: bill(prefix.system ? kept : 0, head + facts + tokens(withoutMemory(messages))),
  }
}
