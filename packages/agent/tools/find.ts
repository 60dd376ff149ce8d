import { fail, subjects, subjectsOfThread } from '../../core/index.js'
import { disputeOf, inertJson, inertKey, inertLine } from '../../prompt/index.js'
import { ask, type Kind, MEMORY, type OpenBlock } from '../blocks/index.js'
import { cautionOf, checkQuery, type Hit, hitUnder, searchHistory } from '../search/index.js'
import type { Call, Tool } from './call.js'
import { repeats } from './keys.js'
import { shortened, shortJson } from './writes.js'

const MOST_HITS = 8
const LONGEST_HIT = 2000
const OFFLINE = 'This device is offline, so earlier conversations could not all be searched.'

export function blockOf({ blocks }: Call, kind: Kind, name: string): OpenBlock {
  const fitting = blocks.filter(({ kinds }) => kinds.includes(kind))
  // The error is stored as a message, which devices can read.
  const names = fitting
    .filter(({ provider }) => !provider.private)
    .map((block) => `"${block.name}"`)
    .join(', ')
  return (
    fitting.find((block) => block.name === name) ??
    fail(
      'not_found',
      `${shortJson(name)} is not a ${kind} block. ${names ? `These are: ${names}.` : fitting.length ? 'Use a name that you were shown.' : 'There is none.'}`,
    )
  )
}

function hitLine(call: Call, hit: Hit): string {
  const { kind, key, value, source, thread, role, outdated = [] } = hit
  const dispute = kind === 'fact' ? disputeOf(call.replica.pin().state(key)) : undefined
  const text = shortened(dispute?.text ?? inertJson(value), LONGEST_HIT) + inertLine(cautionOf(hit))
  for (const name of outdated) repeats(call, name)
  if (kind === 'note' || kind === 'message') call.about.add(subjects.message(key))
  else repeats(call, key)
  if (thread) for (const subject of subjectsOfThread(thread).repeating([key])) call.about.add(subject)
  if (kind === 'message') return `- ${role} said ${text}`
  const line = kind === 'note' ? `- ${text}` : `${inertKey(key)}: ${text}`
  return source === 'inferred' ? `${line} (unconfirmed)` : line
}

async function linesFor(call: Call, query: string, block: OpenBlock | undefined): Promise<string[]> {
  if (block && !block.synced) {
    const found = await ask(block, call, (provider, context) => provider.search?.(query, context))
    if (!Array.isArray(found)) fail('callback_failed', `search() of the block "${block.name}" must give an array.`)
    return found.slice(0, MOST_HITS).map((passage) => `- ${shortJson(passage, LONGEST_HIT)}`)
  }
  const { memory, admits, blocks, embed, signal, timeoutMs, turn } = call
  const shown = new Set(turn.messages.map((message) => message.id))
  const filter = ({ kind, key, thread }: Pick<Hit, 'kind' | 'key' | 'thread'>) => {
    if (thread !== undefined && call.threads?.(thread) === false) return false
    if (kind === 'note' || kind === 'message') return !block && !shown.has(key)
    return admits(key) && (block ? block.owns(key) : !blocks.some((other) => other.owns(key)))
  }
  const kinds = block && (['fact', 'document'] as const)
  const { hits, partial } = await searchHistory(memory, query, {
    limit: MOST_HITS,
    kinds,
    filter,
    embed,
    signal,
    timeoutMs,
  })
  const lines = hits.map((hit) => hitLine(call, hitUnder(hit, admits)))
  return partial === 'offline' ? [...lines, OFFLINE] : lines
}

export const find: Tool = async ({ query, block }, call) => {
  checkQuery(query)
  if (!query.trim()) fail('invalid_argument', 'Give some words to search for.')
  const lines = await linesFor(call, query, block && block !== MEMORY ? blockOf(call, 'searchable', block) : undefined)
  return lines.join('\n') || 'Nothing found. Try other words.'
}
