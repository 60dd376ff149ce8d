import {
  BaseStore,
  InvalidNamespaceError,
  type Item,
  type Operation,
  type OperationResults,
  type PutOperation,
  type SearchItem,
  type SearchOperation,
} from '@langchain/langgraph-checkpoint'
import { z } from 'zod'
import { search } from '../../agent/search/public.js'
import {
  type AnyMemory,
  compareRecorded,
  createMemory,
  fact,
  type Pin,
  pushTo,
  type Replica,
  replicaOf,
  type Source,
  type StoredRecord,
} from '../../core/index.js'
import { durable, withKeys } from '../host.js'
import { passesFilter, selectNamespaces } from './filters.js'

/** Spread this into a schema to read the store's items with `get` and to show them in prompts. */
export const storeKeys = { 'store.*': fact(z.unknown(), { description: 'An item of the LangGraph store' }) }

export interface FactweaveStoreOptions {
  /** The source of the graph's writes. Default: the memory's own, or else `inferred`. */
  source?: Source | undefined
  /** Told the keys on which a put or a delete lost to a more trusted source. */
  onOutranked?: ((keys: readonly string[]) => void) | undefined
}

const PREFIX = 'store.'

/** Earlier versions of LangGraph allow ":" in a label. This letter takes its place, so that `store.users.u1:diet` has one reading. */
const COLON = '\ua789'

function pathOf(namespace: readonly string[]): string {
  for (const label of namespace)
    if (typeof label !== 'string' || !label || ['.', '\0', COLON].some((mark) => label.includes(mark)))
      throw new InvalidNamespaceError(
        `A namespace label must be text with no ".", and ${JSON.stringify(label)} is not.`,
      )
  return namespace.join('.').replaceAll(':', COLON)
}

const labelsOf = (path: string) => path.replaceAll(COLON, ':').split('.')

function keyOf(namespace: string[], key: string): string {
  if (!namespace.length) throw new InvalidNamespaceError('A namespace cannot be empty.')
  return `${PREFIX}${pathOf(namespace)}:${key}`
}

const namespaceOf = (key: string) => key.slice(PREFIX.length, key.indexOf(':'))
const itemKeys = (view: Pin) => [...view.keys()].filter((key) => key.startsWith(PREFIX) && key.includes(':'))

/** An item, with the claims that last wrote it and that first did so after any delete. */
interface Stored {
  latest: StoredRecord
  first: StoredRecord
}

function storedAt(view: Pin, key: string): Stored | undefined {
  const [latest] = view.state(key)?.standing ?? []
  if (!latest || latest.value === null) return undefined
  const claims = [...view.claims(key)].sort(compareRecorded)
  let start = claims.indexOf(latest)
  while (claims[start - 1]?.op === 'set') start--
  return { latest, first: claims[start] ?? latest }
}

function itemOf({ latest: { key, value, recordedAt }, first }: Stored): Item {
  return {
    // Graphs change what they read and put it back, and stored values are frozen.
    value: JSON.parse(JSON.stringify(value)),
    key: key.slice(key.indexOf(':') + 1),
    namespace: labelsOf(namespaceOf(key)),
    createdAt: new Date(first.recordedAt),
    updatedAt: new Date(recordedAt),
  }
}

/** LangGraph's long-term store, on a memory: it works offline, syncs, and keeps each item's history. */
export class FactweaveStore extends BaseStore {
  // Truly private, as LangGraph's tracing serializes the config that holds the store.
  readonly #replica: Replica
  readonly #options: FactweaveStoreOptions

  constructor(memory: AnyMemory, options: FactweaveStoreOptions = {}) {
    super()
    this.#replica = withKeys(memory, storeKeys, options.source ?? replicaOf(memory).options.source ?? 'inferred')
    this.#options = options
  }

  /** As in `InMemoryStore`, reads see the state before the batch. Its writes are one commit. */
  async batch<Operations extends readonly Operation[]>(operations: Operations): Promise<OperationResults<Operations>> {
    const view = this.#replica.pin()
    const puts = new Map<string, PutOperation>()
    const results = operations.map((operation) => {
      if ('namespacePrefix' in operation) return this.#search(view, operation)
      if (!('namespace' in operation)) {
        const all = new Set(itemKeys(view).map(namespaceOf))
        return selectNamespaces(Array.from(all, labelsOf), operation)
      }
      const key = keyOf(operation.namespace, operation.key)
      if ('value' in operation) puts.set(key, operation)
      const stored = 'value' in operation ? undefined : storedAt(view, key)
      return stored ? itemOf(stored) : null
    })
    if (puts.size) {
      const receipt = this.#replica.commit((draft) => {
        for (const [key, { value }] of puts) {
          if (value === null) draft.retract(key)
          else draft.set(key, value)
        }
      })
      if (receipt.outranked.length) this.#options.onOutranked?.(receipt.outranked)
      await durable(receipt)
    }
    return results as OperationResults<Operations>
  }

  #search(view: Pin, { namespacePrefix, filter, query, offset = 0, limit = 10 }: SearchOperation): SearchItem[] {
    const prefix = namespacePrefix.length ? `${pathOf(namespacePrefix)}.` : ''
    const claims = itemKeys(view)
      .filter((key) => `${namespaceOf(key)}.`.startsWith(prefix))
      .flatMap((key) => view.claims(key))
    // Namespaces in the order of their first write, then items in the order of their creation.
    const byNamespace = new Map<string, string[]>()
    for (const key of new Set(claims.sort(compareRecorded).map((claim) => claim.key)))
      pushTo(byNamespace, namespaceOf(key), key)
    const found = [...byNamespace.values()]
      .flatMap((keys) =>
        keys.flatMap((key) => storedAt(view, key) ?? []).sort((a, b) => compareRecorded(a.first, b.first)),
      )
      .filter(({ latest }) => passesFilter(latest.value as Record<string, unknown>, filter))

    const hits = query
      ? search(createMemory(this.#replica), query, {
          prefix: PREFIX + prefix.slice(0, -1),
          kinds: ['fact'],
          limit: Infinity,
        })
      : []
    const scores = new Map(hits.map(({ key, score }) => [key, score]))
    return found
      .map((stored) => ({ stored, score: scores.get(stored.latest.key) }))
      .sort((a, b) => (b.score ?? 0) - (a.score ?? 0))
      .slice(offset, offset + limit)
      .map(({ stored, score }) => ({ ...itemOf(stored), score }))
  }
}
