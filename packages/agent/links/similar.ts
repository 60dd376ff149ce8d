import type { AnyMemory } from '../../core/index.js'
import { fail, LOCAL, NOTE, noteOf, type Receipt, replicaOf, type Unsubscribe } from '../../core/index.js'
import { jsonText } from '../../prompt/index.js'
import { checkCount, type Findable, indexOf, similarTo } from '../search/index.js'
import { checkEnd, type LinkEnd, linkStoreOf } from './link-store.js'
import { mustExist, SIMILAR, stageLink } from './links.js'

export interface SimilarOptions {
  /** The most links to make for one note. Default 3. */
  limit?: number | undefined
  /** Above 0, and up to 1 for the same words. Default 0.15. */
  minSimilarity?: number | undefined
}

function checkOptions({ limit = 3, minSimilarity = 0.15 }: SimilarOptions = {}) {
  if (!(minSimilarity > 0 && minSimilarity <= 1))
    fail('invalid_argument', 'minSimilarity must be above 0, and up to 1.')
  return { limit: checkCount(limit, 'limit'), minSimilarity }
}

/** Links a note to the notes most like it, or a key to the keys, as `inferred` links with the relation `similar`. */
export function linkSimilar(memory: AnyMemory, end: LinkEnd, options?: SimilarOptions): Receipt {
  const replica = replicaOf(memory)
  const { limit, minSimilarity } = checkOptions(options)
  const value = mustExist(replica, checkEnd(end))
  const isKey = typeof end === 'string'
  const isPeer = ({ kind, key }: Findable) =>
    isKey ? (kind === 'fact' || kind === 'document') && key !== end : kind === 'note' && key !== end.note
  const index = indexOf(replica)
  index.catchUp(replica.now())
  const alike = new Map<string, number>()
  for (const { found, similarity } of similarTo(index.terms, jsonText(value), isPeer)) {
    const confidence = Math.round(similarity * 100) / 100
    if (confidence >= minSimilarity && alike.size < limit && !alike.has(found.key)) alike.set(found.key, confidence)
  }
  return linkStoreOf(replica).commit(
    (draft) => {
      for (const [key, confidence] of alike)
        stageLink(
          replica,
          draft,
          'add',
          { from: end, relation: SIMILAR, to: isKey ? key : { note: key } },
          { confidence },
        )
    },
    { source: 'inferred' },
  )
}

/** Calls `linkSimilar` for each note written on this replica from now on. Other replicas get the links by sync. */
export function autoLink(memory: AnyMemory, options?: SimilarOptions): Unsubscribe {
  checkOptions(options)
  return replicaOf(memory).ledger.subscribe(({ commits, origin }) => {
    if (origin !== LOCAL) return
    for (const record of commits.flatMap(({ records }) => records)) {
      const note = record.type === NOTE && !record.gone && noteOf(record)
      if (note) linkSimilar(memory, { note: note.id }, options)
    }
  })
}
