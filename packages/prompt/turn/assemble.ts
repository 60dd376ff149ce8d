import type { Pin } from '../../core/index.js'
import { isOverlay, summaryMessage, withOverlays } from '../conversation/summaries.js'
import { pairTools } from '../conversation/tool-pairs.js'
import type { Transcript } from '../conversation/transcript.js'
import { stampOf } from '../journal/dates.js'
import type { Journal, Shown } from '../journal/journal.js'
import { FACT } from '../journal/layers.js'
import type { Line } from '../journal/pieces.js'
import {
  type Message,
  type Part,
  partsOf,
  partText,
  type ToolDefinition,
  type TurnMessage,
} from '../messages/message.js'
import { withoutJournalTags } from '../render/escape.js'
import { partTokens } from '../render/part-tokens.js'
import { keysLeftOut } from '../render/render.js'
import type { CountTokens } from '../render/tokens.js'
import { withoutThinking } from '../repair/reasoning.js'
import { withoutServerParts } from '../repair/server-calls.js'
import type { SystemBlock, Turn } from '../types.js'

export interface Setting {
  readonly threadId: string
  readonly instructions: string
  readonly tools: readonly ToolDefinition[]
  readonly count: CountTokens
  readonly contextWindow: number | undefined
  readonly dates: boolean
}

export const HIGH_PRESSURE = 0.75
/** What a chat template adds to a message. */
const TOKENS_PER_MESSAGE = 4

const textOfLines = (lines: readonly Line[] = []) => lines.map((line) => line.text).join('\n')
const isMemory = (part: Part) => part.type === 'text' && part.memory === true
const isOnlyMemory = (message: Message | undefined) => !!message && partsOf(message).every(isMemory)

export const disarmedResult = (part: Part): Part =>
  part.type === 'tool-result' ? { ...part, output: withoutJournalTags(part.output) } : part

/** What a user or a tool says must not pass for what the app knows. A model's own words go back as they came. */
function disarmed(message: Message): Message {
  if (message.role === 'assistant') return message
  const content = partsOf(message).map((part): Part => {
    if (part.type !== 'text') return disarmedResult(part)
    const { memory: _, ...said } = part
    return { ...said, text: withoutJournalTags(said.text) }
  })
  return { ...message, content }
}

/** Providers refuse empty text, and thinking that was cut short or whose history has changed. */
function sendable(message: Message, keepsThinking: boolean): TurnMessage[] {
  const { role, id, extra } = message
  const parts = keepsThinking && !('stopped' in message) ? partsOf(message) : withoutThinking(partsOf(message))
  const content = parts.filter((part) => part.type !== 'text' || part.text.trim() !== '')
  // Without it the request would end with the last reply, and ask the model to go on with that.
  if (role === 'user' && !content.length) content.push({ type: 'text', text: '(An empty message.)' })
  return content.length
    ? [{ role, content, ...(id !== undefined && { id }), ...(extra !== undefined && { extra }) }]
    : []
}

function asSent(message: Message, keepsThinking: boolean, { dates }: Setting): TurnMessage[] {
  const sent = sendable(disarmed(message), keepsThinking)
  const stamp = dates && stampOf(message)
  return stamp ? sent.map((one) => ({ ...one, content: [stamp, ...one.content] })) : sent
}

/** The messages that one request added. They depend on nothing later, which is why requests extend each other. */
function segment(messages: readonly Message[], memory: string): TurnMessage[] {
  const result: TurnMessage[] = []
  for (const message of pairTools(messages) as TurnMessage[]) {
    // A summary opens the next user message where there is one, so that roles still alternate.
    const summary = message.role === 'user' && isOnlyMemory(result[result.length - 1]) ? result.pop() : undefined
    result.push(summary ? { ...message, content: [...summary.content, ...message.content] } : message)
  }
  if (!memory) return result
  const last = result[result.length - 1]?.role === 'user' ? result.pop() : undefined
  const parts = last?.content ?? []
  const content = [...parts.filter(isMemory), { type: 'text', text: memory, memory: true } as const]
  return [...result, { ...last, role: 'user', content: [...content, ...parts.filter((part) => !isMemory(part))] }]
}

function systemOf(instructions: string, { blocks }: Journal): SystemBlock[] {
  const [guide, shared, memory, thread] = [0, 1, 2, 3].map((index) => textOfLines(blocks[index]))
  const all: SystemBlock[] = [
    // Two breakpoints go here: after all that users share, and after all that a user's threads share.
    {
      kind: 'instructions',
      text: [instructions, guide].filter(Boolean).join('\n\n'),
      ...(!shared && { breakpoint: true }),
    },
    { kind: 'shared', text: shared ?? '', breakpoint: true },
    { kind: 'memory', text: memory ?? '', breakpoint: true },
    { kind: 'thread', text: thread ?? '' },
  ]
  return all.filter((block) => block.text)
}

export function messageTokens(messages: readonly Message[], count: CountTokens): number {
  return messages
    .flatMap(partsOf)
    .reduce((sum, part) => sum + partTokens(part, count), messages.length * TOKENS_PER_MESSAGE)
}

export function tokensOfTurn({ tools, system, messages, prefix }: Turn, count: CountTokens): Turn['tokens'] {
  const sum = (counts: readonly number[]) => counts.reduce((total, one) => total + one, 0)
  const ofTools = tools.length ? count(JSON.stringify(tools)) : 0
  const ofSystem = system.map((block) => count(block.text))
  const ofMessages = messages.map((message) => messageTokens([message], count))
  const written = messages.flatMap(partsOf).filter(isMemory)
  return {
    total: ofTools + sum(ofSystem) + sum(ofMessages),
    cached: prefix.system
      ? ofTools + sum(ofSystem.slice(0, prefix.system)) + sum(ofMessages.slice(0, prefix.messages))
      : 0,
    memory: sum(ofSystem.slice(1)) + sum(written.map((part) => count(partText(part)))),
  }
}

/** The request that ends at the journal's last entry. */
export function assemble(
  setting: Setting,
  { said, messages: conversation }: Transcript,
  journal: Journal,
  view: Pin,
  shown: () => Shown,
): Turn {
  const { threadId, tools, count, contextWindow } = setting
  const messages: TurnMessage[] = []
  const ends: number[] = []
  let from = 0
  for (const { entry, after, changes, aside } of journal.turns) {
    const given = entry.base
      ? withOverlays(conversation, journal.overlays, from, after).flatMap((item) =>
          isOverlay(item) ? sendable(summaryMessage(item), false) : asSent(item, false, setting),
        )
      : said.slice(from, after).flatMap(({ message, joined }) => asSent(message, !joined, setting))
    // A summary, an erasure or the loss of its reasoning may have taken a provider's own call, and left its result.
    const whole = entry.base
      ? withoutServerParts(given, () => false, true).filter(({ content }) => content.length)
      : given
    for (const message of segment(whole, textOfLines([...changes, ...aside]))) messages.push(message)
    ends.push(messages.length)
    from = after
  }
  // The breakpoint at the last request's end finds its cache entry however many blocks have come since.
  for (const end of ends.slice(-2))
    if (end) messages[end - 1] = { ...(messages[end - 1] as TurnMessage), breakpoint: true }

  const system = systemOf(setting.instructions, journal)
  const { base } = journal.last.entry
  const keepsInstructions = base?.cause && base.cause !== 'instructions' && base.cause !== 'tools'
  let tokens: Turn['tokens'] | undefined
  let omitted: string[] | undefined
  const turn: Turn = {
    space: view.replica.options.space,
    threadId,
    tools,
    system,
    messages,
    conversation,
    view,
    rebase: base?.cause,
    changed: [
      ...new Set(journal.last.changes.flatMap(({ id }) => (id?.startsWith(FACT) ? id.slice(FACT.length) : []))),
    ].sort(),
    prefix: { system: base ? Number(!!keepsInstructions) : system.length, messages: ends[ends.length - 2] ?? 0 },
    // These two are worked out when asked for: one walks the whole space, the other the whole request.
    get omitted() {
      const told = shown()
      omitted ??= keysLeftOut(view, (key) => told.has(FACT + key))
      return omitted
    },
    get tokens() {
      tokens ??= tokensOfTurn(turn, count)
      return tokens
    },
    get pressure() {
      if (contextWindow === undefined) return undefined
      const ratio = turn.tokens.total / contextWindow
      return { ratio, high: ratio >= HIGH_PRESSURE }
    },
  }
  // A view leads to its whole replica, which must not end up in a log of the turn.
  return Object.defineProperty(turn, 'view', { enumerable: false })
}
