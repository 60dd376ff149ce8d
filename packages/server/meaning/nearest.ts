import { cosine, vectorFromText } from '../../agent/meaning/embed.js'
import type { Found, FoundNear, NearQuery } from '../../core/index.js'
import { breathe, type Listed, type PickQuery } from '../indexing/tables.js'
import type { SpaceVectors } from './space-vectors.js'

/** A search by meaning reaches this many of a space's latest messages. Its cost follows their number. */
const MOST_COMPARED = 50_000
/** One search is given this many of the messages that have no vector, to embed them. */
const MOST_LACKING = 1000
const VECTORS_PER_SLICE = 1000

/** The cosine and the vector's id for each message that has a vector, and the time after which that is known of all. */
async function compare({ model, int8 }: NearQuery, stored: SpaceVectors, most: number) {
  const direction = vectorFromText(int8)
  const { vectors, more } = model === undefined ? { vectors: [], more: false } : await stored.latest(model, most)
  const byMessage = new Map<unknown, { id: string; score: number }>()
  for (const [at, { id, of, vector }] of vectors.entries()) {
    if (at % VECTORS_PER_SLICE === 0) await breathe()
    if (vector && vector.bytes.length === direction?.bytes.length)
      byMessage.set(of, { id, score: cosine(direction, vector) })
  }
  return { byMessage, knownAfter: more ? (vectors.at(-1)?.saidAt ?? Infinity) : -Infinity }
}

/** Compares the query with every stored vector, so the answer is exact. `find` asks the space's index of messages. */
export async function findNearest(
  query: NearQuery,
  stored: SpaceVectors,
  find: (query: PickQuery) => Promise<Found>,
  most = MOST_COMPARED,
): Promise<Found> {
  const { byMessage, knownAfter } = await compare(query, stored, most)
  const also = new Set(query.also)
  let near: FoundNear = { compared: 0, closest: [], lacking: [], isWhole: true }
  function pick(messages: readonly Listed[]): readonly string[] {
    const scored = messages.flatMap(({ id }) => {
      const score = byMessage.get(id)?.score
      return score === undefined ? [] : { id, score }
    })
    const least = Float64Array.from(scored, ({ score }) => score).sort()[scored.length - query.count] ?? -1
    const closest = scored.filter(({ score }) => score >= least).sort((a, b) => b.score - a.score)
    // Those that the asker holds come first, as its search by words has just chosen some of them.
    const lacking = messages
      .filter(({ id, saidAt }) => saidAt > knownAfter && !byMessage.has(id))
      .sort((a, b) => Number(also.has(b.id)) - Number(also.has(a.id)))
      .slice(0, MOST_LACKING)
    near = {
      compared: scored.length,
      closest: closest.slice(0, query.count).map(({ id }) => id),
      lacking: lacking.map(({ id }) => id),
      isWhole: scored.length + lacking.length === messages.length,
    }
    return near.closest
  }
  const { ids, more } = await find({ of: 'picked', latest: most, pick })
  const vectors = [...ids, ...also].flatMap((id) => byMessage.get(id)?.id ?? [])
  return {
    ids: [...new Set([...ids, ...near.lacking, ...vectors])],
    more: near.compared > query.count,
    near: { ...near, isWhole: near.isWhole && !more },
  }
}
