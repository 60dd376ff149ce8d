import { bounded, type Replica, type WaitOptions } from '../../core/index.js'
import { baselineOf } from '../meaning/baseline.js'
import { EMBED_WAIT_MS, type Embed, type Findable, type Nearness, nearest, type Plan } from '../search/index.js'

// These are on a scale from the cosine that the model gives to unrelated texts, as 0, to that of equal texts, as 1.

/** What a memory must reach where there are up to `FEW` of its kind. */
const LOWEST_BAR = 0.227
const FEW = 10
/** Among more memories, one comes closer by chance. So the bar rises by this each time that their number doubles. */
const PER_DOUBLING = 0.028
const HIGHEST_BAR = 0.45

const barAmong = (count: number) =>
  Math.min(HIGHEST_BAR, LOWEST_BAR + PER_DOUBLING * Math.log2(Math.max(1, count / FEW)))

export interface Closeness {
  readonly meaning: Nearness
  /** 1 or more if it is closer to the query than chance would bring it. Undefined if it has no vector. */
  of(found: Findable): number | undefined
}

/** How close in meaning each memory is to the query. */
export function closenessOf(
  replica: Replica,
  plan: Plan,
  embed: Embed,
  wait: WaitOptions & { isOffline: boolean },
): Promise<Closeness> {
  const work = async (signal: AbortSignal): Promise<Closeness> => {
    const meaning = await nearest(replica, plan, embed, { ...wait, signal })
    const cosines = meaning.near
    const baseline = cosines.length ? await baselineOf(embed, signal) : 0
    const byId = new Map<string, number>()
    const counts = new Map<string, number>()
    for (const { entry, score } of cosines) {
      const { id, kind } = entry.item.found
      byId.set(id, (score - baseline) / (1 - baseline))
      counts.set(kind, (counts.get(kind) ?? 0) + 1)
    }
    // The few that a server has picked are the closest of many.
    counts.set('message', Math.max(counts.get('message') ?? 0, meaning.compared))
    const of = ({ id, kind }: Findable) => {
      const likeness = byId.get(id)
      return likeness === undefined ? undefined : likeness / barAmong(counts.get(kind) ?? 0)
    }
    return { meaning, of }
  }
  return bounded('embed', work, { signal: wait.signal, timeoutMs: wait.timeoutMs ?? EMBED_WAIT_MS })
}
