import { fail, isObject } from '../../core/index.js'
import { type CountTokens, counterOf } from '../render/tokens.js'
import type { RebaseCause } from '../types.js'

/** Where a request stops repeating an earlier one. */
export interface Miss {
  /** Such as `messages[3].content[0].text`. */
  readonly path: string
  /** Code units into the value at `path`. */
  readonly offset: number
  /** A rebase's own cause, where the later one is a turn that has one. */
  readonly cause: RebaseCause | 'model' | 'memory' | 'system'
  /** The two texts around the place. */
  readonly before: string
  readonly after: string
  /** The tokens of the earlier request, from the block that differs on, that can no longer be read from the cache. */
  readonly lostTokens: number
  readonly message: string
}

interface Leaf {
  readonly path: string
  readonly text: string
  /** The path of the tool, system block or message that it is in. */
  readonly block: string
}

/** In the order in which providers cache them. */
const FIELDS = [
  'model',
  'tools',
  'config.tools',
  'instructions',
  'system',
  'config.systemInstruction',
  'messages',
  'input',
  'contents',
]
/** Marks move from one request to the next, and are no part of what is cached. */
const MARKS = ['cache_control', 'prompt_cache_breakpoint', 'breakpoint']
const LABELS = /\.(type|role|kind|id|memory)$/
const EXCERPT = 40

function leavesOf(request: unknown, what: string): Leaf[] {
  if (typeof request === 'string') return [{ path: 'text', text: request, block: 'text' }]
  const leaves: Leaf[] = []
  const isTurn = isObject(request) && 'threadId' in request
  const walk = (node: unknown, path: string, block: string | undefined) => {
    if (Array.isArray(node))
      for (const [index, item] of node.entries()) walk(item, `${path}[${index}]`, block ?? `${path}[${index}]`)
    else if (isObject(node)) {
      // A turn keeps the app's ids of messages, which no provider is sent.
      const skipped = isTurn && path === block ? [...MARKS, 'id'] : MARKS
      for (const [name, field] of Object.entries(node))
        if (!skipped.includes(name)) walk(field, `${path}.${name}`, block)
    } else if (node !== undefined) leaves.push({ path, text: String(node), block: block ?? path })
  }
  for (const field of FIELDS)
    walk(
      field.split('.').reduce<unknown>((node, name) => (isObject(node) ? node[name] : undefined), request),
      field,
      undefined,
    )
  return leaves.length
    ? leaves
    : fail('invalid_argument', `The ${what} request must be a turn, a provider's request body or text.`)
}

function causeOf(old: Leaf, next: Leaf | undefined, offset: number, leaves: readonly Leaf[]): Miss['cause'] {
  const paths = `${old.path} ${next?.path}`
  if (/(^| )model/.test(paths)) return 'model'
  if (/(^| )(config\.)?tools/.test(paths)) return 'tools'
  const role = leaves.find(({ path }) => path === `${old.block}.role`)?.text
  const isSystem = /(^| )(system|instructions|config|text)/.test(paths) || role === 'system' || role === 'developer'
  if (!isSystem) return 'history'
  const upTo = old.text.slice(0, offset + 1)
  if (old.text.startsWith('<memory') || upTo.lastIndexOf('<memory') > upTo.lastIndexOf('</memory>')) return 'memory'
  return old.path === 'text' ? 'history' : 'system'
}

const REASONS: Record<Miss['cause'], string> = {
  model: 'the model is another',
  tools: 'the tools changed',
  instructions: 'the instructions, the shared memories or the filter changed',
  system: 'the system prompt changed',
  memory: 'the memory snapshot is another, as in a new thread or after a rebase',
  history: 'an earlier message was changed or removed',
  compaction: 'a summary took the place of earlier messages',
  erasure: 'something in the thread was erased',
  pruning: "the thread's journal was pruned",
  budget: 'the changes outgrew the token budget, or the budget changed',
  cost: 'carrying obsolete lines had come to cost more than a miss',
  missing_records: 'part of the journal has not arrived, or was refused',
}

/** Compares two turns, or two request bodies of one format. Undefined if the later extends the earlier. */
export function explainMiss(
  earlier: object | string,
  later: object | string,
  options: { countTokens?: CountTokens | undefined } = {},
): Miss | undefined {
  const count = counterOf(options.countTokens)
  const [before, after] = [leavesOf(earlier, 'earlier'), leavesOf(later, 'later')]
  const index = before.findIndex(({ path, text }, at) => {
    const other = after[at]
    return other?.path !== path || !(other.text === text || (path === 'text' && other.text.startsWith(text)))
  })
  const old = before[index]
  if (!old) return undefined
  const next = after[index]
  const now = next?.text ?? ''
  let offset = 0
  while (next?.path === old.path && offset < old.text.length && old.text[offset] === now[offset]) offset++
  const lost = before
    .slice(before.findIndex(({ block }) => block === old.block))
    .filter(({ path }) => !LABELS.test(path))
  const lostTokens =
    old.path === 'text' ? count(old.text.slice(offset)) : lost.reduce((sum, { text }) => sum + count(text), 0)
  const cause = (later as { rebase?: RebaseCause }).rebase ?? causeOf(old, next, offset, before)
  const excerpt = (text: string) => text.slice(Math.max(0, offset - EXCERPT), offset + EXCERPT)
  const message = `The requests first differ at ${old.path}, offset ${offset}: ${REASONS[cause]}. About ${lostTokens} cached tokens are lost.`
  return { path: old.path, offset, cause, before: excerpt(old.text), after: excerpt(now), lostTokens, message }
}
