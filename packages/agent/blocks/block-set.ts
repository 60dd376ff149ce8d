import {
  bounded,
  checkSpelling,
  compareText,
  fail,
  isObject,
  quote,
  type Schema,
  type WaitOptions,
} from '../../core/index.js'
import { checkBudget, type KeyFilter } from '../../prompt/index.js'
import type { Block, BlockContext, Kind, LoadableItem, Methods, SyncedBlock } from './block.js'
import { syncedProvider } from './synced-provider.js'

/** A block after its checks. It has the methods of its kinds. */
export interface OpenBlock {
  readonly name: string
  /** More than one for a provider with, say, both `search` and `load`. */
  readonly kinds: readonly Kind[]
  readonly description: string | undefined
  readonly maxTokens: number
  readonly provider: Methods
  readonly synced: string | undefined
  owns(key: string): boolean
}

/** What the search tool calls everything that is not in a block. */
export const MEMORY = 'memory'

const DEFAULT_MAX_TOKENS = 2000
const DEFAULT_WAIT_MS = 30_000

function kindsOf(name: string, provider: Methods): Kind[] {
  const has = (method: keyof Methods) => typeof provider[method] === 'function'
  const refuse = (need: string) => fail('invalid_argument', `The block ${quote(name)} needs ${need}.`)
  if (has('set') && !has('get')) refuse('get() beside set()')
  if (has('load') !== has('list')) refuse('both list() and load()')
  const kinds: Kind[] = []
  if (has('get')) kinds.push(has('set') ? 'writable' : 'read-only')
  if (has('search')) kinds.push('searchable')
  if (has('load')) kinds.push('loadable')
  return kinds.length
    ? kinds
    : refuse('get(), search(), or list() and load(); or make it with block.readOnly and its like')
}

const isMany = ({ kind }: SyncedBlock) => kind === 'searchable' || kind === 'loadable'

function checkSynced(schema: Schema, name: string, block: SyncedBlock): void {
  const { kind, synced } = block
  if (typeof synced !== 'string' || !synced || synced.endsWith('*')) {
    fail(
      'invalid_argument',
      `The block ${quote(name)} needs ${isMany(block) ? 'the start of its keys, without *' : 'a key'}.`,
    )
  }
  const declaration = schema.declarationOf(synced)
  if (!declaration && !(isMany(block) && Object.keys(schema.keys).some((key) => key.startsWith(synced)))) {
    fail('unknown_key', `The block ${quote(name)} is backed by ${quote(synced)}, which the schema does not declare.`)
  }
  if (kind === 'writable' && declaration?.kind !== 'text') {
    fail('wrong_kind', `The block ${quote(name)} is writable, so declare ${quote(synced)} as text().`)
  }
}

/** Tool calls and their results are messages, which devices hold. So are the keys of the user's own space. */
function checkPrivacy(name: string, block: Block): void {
  const { private: isPrivate, set, search } = block as Methods
  checkSpelling(block as Methods, ['private'])
  if (isPrivate && (set || search || 'synced' in block))
    fail(
      'invalid_argument',
      `The block ${quote(name)} cannot be private: devices hold synced keys, and see what is written or searched. Give it only get(), or list() and load().`,
    )
}

function open(schema: Schema, name: string, block: Block): OpenBlock {
  if (!/^[a-zA-Z][\w-]{0,63}$/.test(name) || name === MEMORY) {
    fail(
      'invalid_argument',
      `${quote(name)} cannot name a block. Give a letter, then up to 63 letters, digits, _ or -, and not "memory".`,
    )
  }
  if (!isObject(block as unknown)) fail('invalid_argument', `The block ${quote(name)} must be an object.`)
  const { description, maxTokens = DEFAULT_MAX_TOKENS } = block as Methods
  checkPrivacy(name, block)
  const common = { name, description, maxTokens: checkBudget(maxTokens, `maxTokens of ${quote(name)}`) }
  if (!('synced' in block && 'kind' in block)) {
    return { ...common, kinds: kindsOf(name, block), provider: block, synced: undefined, owns: () => false }
  }
  checkSynced(schema, name, block)
  const { kind, synced } = block
  return {
    ...common,
    description: description ?? (isMany(block) ? undefined : schema.declarationOf(synced)?.description),
    kinds: [kind],
    provider: syncedProvider(block),
    synced,
    owns: (key) => (isMany(block) ? key.startsWith(synced) : key === synced),
  }
}

/** Sorted by name, so that the order in which a device declares them changes no byte. */
export function openBlocks(schema: Schema, blocks: Readonly<Record<string, Block>> = {}): OpenBlock[] {
  if (!isObject(blocks)) fail('invalid_argument', 'Give the blocks as an object, by name.')
  return Object.entries(blocks)
    .sort((a, b) => compareText(a[0], b[0]))
    .map(([name, block]) => open(schema, name, block))
}

/** Without those whose one key is hidden. A block of many keys stays, and lists or finds fewer. */
export const blocksUnder = (blocks: readonly OpenBlock[], admits: KeyFilter): OpenBlock[] =>
  blocks.filter(({ synced, provider }) => !synced || !provider.get || admits(synced))

export type Asking = Omit<BlockContext, 'signal'> & WaitOptions

/** Calls a block's provider, for 30 s at most by default. */
export async function ask<T>(
  { name, provider }: OpenBlock,
  { view, threadId, signal, timeoutMs = DEFAULT_WAIT_MS }: Asking,
  call: (provider: Methods, context: BlockContext) => T,
): Promise<Awaited<T>> {
  const work = async (signal: AbortSignal): Promise<Awaited<T>> => await call(provider, { view, threadId, signal })
  return bounded(`the block ${quote(name)}`, work, { signal, timeoutMs })
}

export async function textOfBlock(block: OpenBlock, asking: Asking, item?: string): Promise<string | undefined> {
  const text = await ask(block, asking, (provider, context) =>
    item === undefined ? provider.get?.(context) : provider.load?.(item, context),
  )
  if (typeof text === 'string' || text === undefined || text === null) return text ?? undefined
  return fail('callback_failed', `The provider of the block ${quote(block.name)} must give a string.`)
}

export async function itemsOfBlock(block: OpenBlock, asking: Asking): Promise<LoadableItem[]> {
  const items = await ask(block, asking, (provider, context) => provider.list?.(context) ?? [])
  if (!Array.isArray(items) || !items.every((item) => typeof item?.name === 'string')) {
    fail('callback_failed', `list() of the block ${quote(block.name)} must give an array of { name, description }.`)
  }
  const byName = new Map<string, LoadableItem>(items.map((item) => [item.name, item]))
  return [...byName.values()].sort((a, b) => compareText(a.name, b.name))
}
