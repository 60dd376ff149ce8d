import { pinOf } from '../../core/index.js'
import { estimateTokens, partText, renderKeys, type Turn, type TurnMessage } from '../../prompt/index.js'
import { GUIDE } from '../../prompt/journal/blocks.js'
import { Digest } from '../../prompt/messages/digest.js'
import { PRICES } from '../../prompt/render/tokens.js'
import { messageTokens } from '../../prompt/turn/assemble.js'

/** Estimated tokens, and their price in tokens of plain input. */
export interface Bill {
  readonly cached: number
  readonly fresh: number
  readonly price: number
  /** How many blocks are cached. The tools are the first block, even where there are none. */
  readonly cachedBlocks: number
  /** A digest of the request up to each of its breakpoints: what a provider keeps of it. */
  readonly entries: readonly string[]
}

export interface Cost {
  readonly actual: Bill
  /** The same conversation, with the current facts at the top of each request. */
  readonly onTop: Bill
}

interface Block {
  readonly text: string
  readonly tokens: number
  readonly breakpoint: boolean | undefined
}

const textBlock = (text: string, breakpoint?: boolean): Block => ({ text, tokens: estimateTokens(text), breakpoint })

const messageBlock = (message: TurnMessage, breakpoint: boolean | undefined): Block => ({
  text: JSON.stringify([message.role, ...message.content.map(partText)]),
  tokens: messageTokens([message], estimateTokens),
  breakpoint,
})

const tokensOf = (blocks: readonly Block[]) => blocks.reduce((sum, { tokens }) => sum + tokens, 0)

/** A request is cached as far as an earlier one was the same and had a breakpoint. */
function billOf(blocks: readonly Block[], earlier: readonly Bill[]): Bill {
  const kept = new Set(earlier.flatMap(({ entries }) => entries))
  const digest = new Digest()
  const prefixes = blocks.map(({ text }) => digest.add(`${text.length}:${text}`).text)
  const cachedBlocks = prefixes.map((prefix) => kept.has(prefix)).lastIndexOf(true) + 1
  const cached = tokensOf(blocks.slice(0, cachedBlocks))
  const fresh = tokensOf(blocks.slice(cachedBlocks))
  const entries = prefixes.filter((_, index) => blocks[index]?.breakpoint)
  return { cached, fresh, price: cached * PRICES.cached + fresh * PRICES.fresh, cachedBlocks, entries }
}

/** It is given every advantage: it pays for no guide, dates or recall, and its instructions are cached by themselves. */
function withMemoryOnTop({ system, messages, omitted, view }: Turn): Block[] {
  const hidden = new Set(omitted)
  const keys = view.entries().flatMap(([key]) => (hidden.has(key) ? [] : key))
  const said = messages
    .map((message) => ({ ...message, content: message.content.filter((part) => !('memory' in part && part.memory)) }))
    .filter(({ content }) => content.length)
  return [
    textBlock(system[0]?.text.replace(GUIDE.text, '').trimEnd() ?? '', true),
    textBlock(renderKeys(pinOf(view), keys), true),
    ...said.map((message, index) => messageBlock(message, index === said.length - 1)),
  ]
}

/** `turn.prefix` would not do: it counts a turn that was prepared and never sent, and knows nothing of a retry. */
export function costOf(turn: Turn, sent: readonly Cost[]): Cost {
  const tools = textBlock(turn.tools.length ? JSON.stringify(turn.tools) : '')
  const actual = [
    ...turn.system.map(({ text, breakpoint }) => textBlock(text, breakpoint)),
    ...turn.messages.map((message) => messageBlock(message, message.breakpoint)),
  ]
  const bill = (side: keyof Cost, blocks: Block[]) =>
    billOf(
      [tools, ...blocks],
      sent.map((cost) => cost[side]),
    )
  return { actual: bill('actual', actual), onTop: bill('onTop', withMemoryOnTop(turn)) }
}
