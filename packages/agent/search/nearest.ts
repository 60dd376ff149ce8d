import { bounded, covers, mayLackHistory, type Replica, type WaitOptions } from '../../core/index.js'
import { askNearest, isOutOfReach, type Nearest } from '../meaning/ask-nearest.js'
import { cosine, type Embed, embedTexts, type Vector } from '../meaning/embed.js'
import { inFirstPerson, speakersIn } from '../meaning/first-person.js'
import type { Meaning } from '../meaning/fuse.js'
import { embeddingsOf, type Sourcing } from './embeddings.js'
import { type Entry, recordOf } from './entry.js'
import type { Findable } from './hit.js'
import { build, indexOf } from './memory-index.js'

export const EMBED_WAIT_MS = 60_000
/**
 * A server's answer, and embedding the messages that it has no vector for, may take this share of the wait. After that
 * the search makes do with what it has, and the next one goes on.
 */
const SERVER_SHARE = 0.5

interface Wanted {
  readonly query: string
  readonly terms: readonly string[]
  readonly limit: number
  readonly wantsMessages: boolean
  accepts(found: Findable): boolean
}

export interface Nearness extends Meaning {
  /** How many messages a server has compared with the query. */
  readonly compared: number
  /** As in `SearchResult`. */
  readonly partial: 'offline' | Nearest['partial']
}

export const isUnsent = ({ link: { stored } }: Replica, entry: Entry): boolean =>
  !!stored && !covers(stored, recordOf(entry))

/** `told` is what the server has said, if the replica lacks history. */
function sourcesFor(replica: Replica, embed: Embed, told: Nearest | 'offline' | undefined, until: number) {
  return (entry: Entry): ReturnType<Sourcing['of']> => {
    if (!told || !entry.isMessage || isUnsent(replica, entry)) return 'store'
    if (told === 'offline') return 'embed'
    const isLacking = embed.model === undefined || told.lacking.has(recordOf(entry).id)
    return isLacking && Date.now() < until ? 'store' : 'skip'
  }
}

/**
 * The entries that the plan accepts, each with its cosine to the query. A replica that lacks history first loads the
 * closest messages, unless `isOffline` says to go by what is loaded.
 */
export function nearest(
  replica: Replica,
  plan: Wanted,
  embed: Embed,
  { signal: stop, timeoutMs = EMBED_WAIT_MS, isOffline }: WaitOptions & { isOffline?: boolean },
): Promise<Nearness> {
  const embeddings = embeddingsOf(embed)
  const until = Date.now() + SERVER_SHARE * timeoutMs

  async function accepted(signal: AbortSignal): Promise<Entry[]> {
    await build(replica, signal)
    return [...indexOf(replica).terms.entries].filter(({ item }) => plan.accepts(item.found))
  }

  async function askServer(direction: Vector, held: readonly Entry[], signal: AbortSignal) {
    if (!plan.wantsMessages || replica.scope || !mayLackHistory(replica)) return undefined
    if (isOffline) return 'offline'
    const also = held.filter((entry) => entry.isMessage && embeddings.lacksRecord(entry))
    const wait = { signal, timeoutMs: SERVER_SHARE * timeoutMs }
    return askNearest(replica, { ...plan, model: embed.model, direction, also }, wait).catch((error) => {
      if (!isOutOfReach(error)) throw error
      return 'offline' as const
    })
  }

  async function work(signal: AbortSignal): Promise<Nearness> {
    const held = await accepted(signal)
    const speakers = speakersIn(plan.terms, held)
    const queries = [...new Set([plan.query, inFirstPerson(plan.query, speakers)])]
    const [asked, spoken = asked] = (await embedTexts(embed, queries, signal)) as [Vector, Vector?]
    const told = await askServer(spoken, held, signal)
    const entries = told ? await accepted(signal) : held
    const sourcing = { of: sourcesFor(replica, embed, told, until), dimensions: asked.bytes.length }
    await embeddings.complete(replica, entries, sourcing, signal)
    const near = entries.flatMap((entry) => {
      const vector = embeddings.vectorOf(entry)
      if (!vector) return []
      const score = cosine(asked, vector)
      return { entry, score, firstPerson: spoken === asked ? score : cosine(spoken, vector) }
    })
    if (typeof told !== 'object') return { near, speakers, compared: 0, partial: told }
    const isLeft = (entry: Entry) =>
      entry.isMessage && told.lacking.has(recordOf(entry).id) && !embeddings.vectorOf(entry)
    const partial = told.partial ?? (entries.some(isLeft) ? 'embed' : undefined)
    return { near, speakers, compared: told.compared, partial }
  }

  return bounded('embed', work, { signal: stop, timeoutMs })
}
