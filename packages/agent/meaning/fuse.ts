import { periodIn } from '../search/dates.js'
import type { Entry } from '../search/entry.js'
import type { Scored } from '../search/rank.js'

/** The best match by words counts this many times the best by meaning. */
const WORDS_WEIGHT = 1.25
/** Keeps the entries that are less alike than the average in order, behind the others. */
const FAINT = 0.001
/** How much a message gains from one next to it. It gains half that from two places away, and double from its question. */
const NEARBY = 0.25
/** A message of fewer terms, such as "Thanks, Ana!", can be close to a query and yet tell nothing. */
const FULL_LENGTH = 20
const LENGTH_EFFECT = 0.3
const SPEAKER_BOOST = 1.5
const PERIOD_BOOST = 2

const highest = (scored: readonly Scored[]) => scored.reduce((most, { score }) => Math.max(most, score), 0)

/** How far each entry's cosine is above the average, read in its conversation as the ranking by words reads it. */
function leadsOf(cosines: readonly Scored[], query: string, terms: readonly string[]): Scored[] {
  const average = cosines.reduce((sum, { score }) => sum + score, 0) / cosines.length
  const leads = new Map(cosines.map(({ entry, score }) => [entry, Math.max(0, score - average)]))
  const leadOf = (entry: Entry | undefined) => (entry && leads.get(entry)) ?? 0
  const isInPeriod = periodIn(query)
  return cosines.map(({ entry }) => {
    const { before, after, length, speaker, item } = entry
    let score = leadOf(entry)
    if (item.found.kind === 'message') {
      const further = leadOf(before?.before) + leadOf(after?.after)
      score += NEARBY * (leadOf(before) * (before?.asks ? 2 : 1) + leadOf(after) + further / 2)
      score *= Math.min(1, (length + 1) / FULL_LENGTH) ** LENGTH_EFFECT
    }
    if (speaker?.some((term) => terms.includes(term))) score *= SPEAKER_BOOST
    if (isInPeriod?.(item.found.saidAt)) score *= PERIOD_BOOST
    return { entry, score }
  })
}

/** Adds scores by words to those by meaning. Each is scaled so that its best is 1, whatever range a model's cosines have. */
export function fuse(
  byWords: readonly Scored[],
  cosines: readonly Scored[],
  { query, terms }: { query: string; terms: readonly string[] },
): Scored[] {
  const scores = new Map<Entry, number>()
  const add = (entry: Entry, score: number) => scores.set(entry, (scores.get(entry) ?? 0) + score)
  const leads = leadsOf(cosines, query, terms)
  const [mostByWords, mostByMeaning] = [highest(byWords), highest(leads)]
  for (const { entry, score } of byWords) add(entry, (WORDS_WEIGHT * score) / mostByWords)
  for (const { entry, score } of leads) if (score > Number.EPSILON) add(entry, score / mostByMeaning)
  for (const { entry, score } of cosines) if (score > 0) add(entry, FAINT * score)
  // The average's last digit depends on the order in which the entries arrived.
  return Array.from(scores, ([entry, score]) => ({ entry, score: Math.fround(score) }))
}
