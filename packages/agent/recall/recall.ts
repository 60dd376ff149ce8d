import type { AnyMemory } from '../../core/index.js'
import { fail, pinOf, replicaOf, subjects, subjectsOfThread } from '../../core/index.js'
import { factOf, filterOf, type Recall, type RecallItem } from '../../prompt/index.js'
import { cautionOf, type Findable, type Hit } from '../search/index.js'
import { type RecallOptions, relevance, shownIdOf } from './relevant.js'

const partIdOf = ({ id }: Findable) => `part:${id}`

/** Dated, as what was said once may no longer hold. */
function itemOf(hit: Hit, scope: string): RecallItem {
  const { kind, key, text, source, thread } = hit
  const doubt = source === 'inferred' ? ' (unconfirmed)' : ''
  if (kind === 'note' || kind === 'message') {
    const day = new Date(hit.saidAt).toISOString().slice(0, 10)
    const who = kind === 'note' ? `Note${doubt}` : `The ${hit.role} said`
    const said = thread === undefined ? [subjects.message(key)] : subjectsOfThread(thread).repeating([key])
    const about = [...said, ...(hit.outdated ?? []).map((name) => subjects.derived(name, scope))]
    return { id: shownIdOf(hit), text: `${who}, ${day}${cautionOf(hit)}: ${text}`, about }
  }
  return {
    id: partIdOf(hit),
    text: `${key} includes${doubt}: ${text}`,
    about: [subjects.derived(key, scope), subjects.key(key, scope)],
  }
}

/** For `prepare({ recall })`: offers what bears on the new user message and is not yet in the request. */
export function recall(memory: AnyMemory, options: RecallOptions = {}): Recall {
  const replica = replicaOf(memory)
  const { scope } = replica
  return ({ view, query, shown, tokenBudget, countTokens, signal }) => {
    const isNew = (found: Findable) => !shown.has(shownIdOf(found)) && !shown.has(partIdOf(found))
    const pin = pinOf(view)
    // Erasure in one space cannot reach the journal of another.
    if (pin.replica !== replica) fail('invalid_argument', 'recall() must be given the memory that the thread is in.')
    const offerOf = (hit: Hit) => {
      // A whole fact is better than a part, as the thread then reports its changes.
      const fact = (hit.kind === 'fact' || hit.kind === 'document') && factOf(pin, hit.key)
      const isWhole = fact && (fact.kind === 'fact' || fact.fits(tokenBudget / 2, countTokens))
      return isWhole ? { ...itemOf(hit, scope), id: shownIdOf(hit) } : itemOf(hit, scope)
    }
    const itemsOf = (hits: readonly Hit[]) => [...new Map(hits.map(offerOf).map((item) => [item.id, item])).values()]
    const { held, everywhere } = relevance(replica, query, isNew, options, filterOf(view))
    return replica.link.isPartial ? everywhere(signal).then(itemsOf) : itemsOf(held(memory))
  }
}
