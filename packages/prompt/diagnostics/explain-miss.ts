import { fail, isObject } from '../../core/index.js'
import { fieldsOf } from '../messages/native.js'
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
  /** The path as it would be with no marks. */
  readonly place: string
  readonly text: string
  /** The path of the tool, system block or message that it is in. */
  readonly block: string
}

/** In the order in which providers cache them. */
const FIELDS = {
  model: ['model', 'modelId'],
  tools: ['tools', 'config.tools', 'toolConfig.tools', 'functions'],
  system: [
    'instructions',
    'system',
    'systemInstruction',
    'system_instruction',
    'config.systemInstruction',
    'config.system_instruction',
  ],
  history: ['cachedContent', 'config.cachedContent', 'messages', 'input', 'contents', 'prompt'],
}
/** Marks move from one request to the next, and are no part of what is cached. */
const MARKS = ['cache_control', 'prompt_cache_breakpoint', 'breakpoint', 'cacheControl', 'cachePoint']
/** Under these names is a tool's own JSON, where a field may be called anything. */
const DATA = [
  'input',
  'output',
  'args',
  'response',
  'json',
  'input_schema',
  'inputSchema',
  'parameters',
  'parametersJsonSchema',
]
const LABELS = /\.(type|role|kind|id|memory)$/
const EXCERPT = 40

const kindOf = (path = '') =>
  Object.entries(FIELDS).find(([, names]) =>
    names.some((name) => `${path.replace('[', '.')}.`.startsWith(`${name}.`)),
  )?.[0]

function leavesOf(request: unknown, what: string): Leaf[] {
  if (typeof request === 'string') return [{ path: 'text', place: 'text', text: request, block: 'text' }]
  const leaves: Leaf[] = []
  const isTurn = isObject(request) && 'threadId' in request
  const walk = (node: unknown, path: string, place: string, block: string | undefined, isData: boolean) => {
    if (Array.isArray(node)) {
      // Bedrock's marks are blocks of their own.
      const items = [...node.entries()].filter(([, item]) => isData || !fieldsOf(item).cachePoint)
      for (const [at, [index, item]] of items.entries())
        walk(item, `${path}[${index}]`, `${place}[${at}]`, block ?? `${path}[${index}]`, isData)
    } else if (isObject(node)) {
      // A turn keeps the app's ids of messages, which no provider is sent.
      const skipped = isData ? [] : isTurn && path === block ? [...MARKS, 'id'] : MARKS
      for (const [name, field] of Object.entries(node)) {
        const isTextLabel = !isData && name === 'type' && /text$/.test(String(field))
        if (skipped.includes(name) || isTextLabel) continue
        // A mark needs a block to sit on, so some clients turn text into a list of one while it has the mark.
        const isBare = !isData && name === 'content' && typeof field === 'string'
        walk(
          field,
          `${path}.${name}`,
          `${place}.${name}${isBare ? '[0].text' : ''}`,
          block,
          isData || DATA.includes(name),
        )
      }
    } else if (node !== undefined) leaves.push({ path, place, text: String(node), block: block ?? path })
  }
  for (const field of Object.values(FIELDS).flat())
    walk(
      field.split('.').reduce<unknown>((node, name) => fieldsOf(node)[name], request),
      field,
      field,
      undefined,
      false,
    )
  const isKnown = leaves.some(({ path }) => kindOf(path) === 'history' || kindOf(path) === 'system')
  return isKnown
    ? leaves
    : fail(
        'invalid_argument',
        `The ${what} request is in an unknown format. Give a turn, a provider's request body or text.`,
      )
}

function causeOf(old: Leaf, next: Leaf | undefined, offset: number, leaves: readonly Leaf[]): Miss['cause'] {
  const kinds = [kindOf(old.path), kindOf(next?.path)]
  if (kinds.includes('model')) return 'model'
  if (kinds.includes('tools')) return 'tools'
  const role = leaves.find(({ path }) => path === `${old.block}.role`)?.text
  const isSystem = kinds.includes('system') || old.path === 'text' || role === 'system' || role === 'developer'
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
  const index = before.findIndex(({ path, place, text }, at) => {
    const other = after[at]
    return other?.place !== place || !(other.text === text || (path === 'text' && other.text.startsWith(text)))
  })
  const old = before[index]
  if (!old) return undefined
  const next = after[index]
  const now = next?.text ?? ''
  let offset = 0
  while (next?.place === old.place && offset < old.text.length && old.text[offset] === now[offset]) offset++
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
