import type { AnyMemory, Replica } from '../../core/index.js'
import { asError, fail, pinOf, replicaOf, subjects, subjectsOfThread, within } from '../../core/index.js'
import { factOf, filterOf, type Recall, type RecallItem } from '../../prompt/index.js'
import { checkEmbed } from '../meaning/embed.js'
import { BRIEF_WAIT_MS, cautionOf, type Embed, type Findable, type Hit } from '../search/index.js'
import { type RecallOptions, relevance, shownIdOf } from './relevant.js'

export interface RecallByMeaning {
  /** Also recalls by meaning. If it fails or is late, the turn goes by words, and the memory's `onError` is told. */
  embed?: Embed | undefined
  /** How long a turn waits for `embed`. Default 2 s. The embedding goes on after that, for the turns to come. */
  timeoutMs?: number | undefined
}

const partIdOf = ({ id }: Findable) => `part:${id}`

/** Dated, as what was said once may no longer hold. */
function itemOf(hit: Hit, replica: Replica): RecallItem {
  const { kind, key, text, source, thread } = hit
  const doubt = source === 'inferred' ? ' (unconfirmed)' : ''
  if (kind === 'note' || kind === 'message') {
    const day = new Date(hit.saidAt).toISOString().slice(0, 10)
    const who = kind === 'note' ? `Note${doubt}` : `The ${hit.role} said`
    const said = thread === undefined ? [subjects.message(key)] : subjectsOfThread(thread).repeating([key])
    const about = [...said, ...(hit.outdated ?? []).flatMap((name) => replica.subjectsOf('derived', name))]
    return { id: shownIdOf(hit), text: `${who}, ${day}${cautionOf(hit)}: ${text}`, about }
  }
  return {
    id: partIdOf(hit),
    text: `${key} includes${doubt}: ${text}`,
    about: [...replica.subjectsOf('derived', key), ...replica.subjectsOf('key', key)],
  }
}

const embedding = new WeakMap<Recall, Promise<unknown>>()

/** Resolves when the embedding that a turn did not wait for is stored. To close the memory before would waste it. */
export const embeddedBy = (offer: Recall | undefined): Promise<unknown> | undefined => offer && embedding.get(offer)

/** For `prepare({ recall })`: offers what bears on the new user message and is not yet in the request. */
export function recall(memory: AnyMemory, options: RecallOptions & RecallByMeaning = {}): Recall {
  const replica = replicaOf(memory)
  const { embed, timeoutMs = BRIEF_WAIT_MS } = options
  if (embed !== undefined) checkEmbed(embed)
  if (!(timeoutMs >= 0)) fail('invalid_argument', `timeoutMs is ${timeoutMs}; give 0 or more.`)
  const offer: Recall = ({ view, query, shown, tokenBudget, countTokens, signal }) => {
    const isNew = (found: Findable) => !shown.has(shownIdOf(found)) && !shown.has(partIdOf(found))
    const pin = pinOf(view)
    // Erasure in one space cannot reach the journal of another.
    if (pin.replica !== replica) fail('invalid_argument', 'recall() must be given the memory that the thread is in.')
    const offerOf = (hit: Hit) => {
      // A whole fact is better than a part, as the thread then reports its changes.
      const fact = (hit.kind === 'fact' || hit.kind === 'document') && factOf(pin, hit.key)
      const isWhole = fact && (fact.kind === 'fact' || fact.fits(tokenBudget / 2, countTokens))
      return isWhole ? { ...itemOf(hit, replica), id: shownIdOf(hit) } : itemOf(hit, replica)
    }
    const itemsOf = (hits: readonly Hit[]) => [...new Map(hits.map(offerOf).map((item) => [item.id, item])).values()]
    const { held, everywhere, byMeaning } = relevance(replica, query, isNew, options, filterOf(view))
    if (!embed) return replica.link.isPartial ? everywhere(signal).then(itemsOf) : itemsOf(held(memory))
    const goWithout = (error: unknown) => {
      if (signal?.aborted) throw error
      replica.ledger.report(asError(error, 'callback_failed', 'embed failed'))
      return everywhere(signal)
    }
    // The embedding outlives the turn, so only the search by words gets its signal.
    return byMeaning(embed, {}, signal).then(({ hits }) => {
      embedding.set(
        offer,
        Promise.allSettled([embedding.get(offer), hits]).then(() => {}),
      )
      return within('embed, so this turn recalls by words only', hits, { signal, timeoutMs })
        .catch(goWithout)
        .then(itemsOf)
    })
  }
  return offer
}
