// Ranks by words and meaning together. Each sign that an entry answers the query adds points, and a point makes it about
// e times as likely. The weights come from a logistic fit, and docs/reference/search.md says on what.

import { getOrAdd } from '../../core/index.js'
import { asksWhen, periodIn, tellsWhen } from '../search/dates.js'
import type { Entry } from '../search/entry.js'
import type { Scored } from '../search/rank.js'
import { roleWeights } from '../search/roles.js'

/** An entry, scored by its cosine with the query. */
export interface Near extends Scored {
  /** Its cosine with the query in the first person. See `inFirstPerson`. */
  readonly firstPerson: number
}

/** How close in meaning the entries are to one query. */
export interface Meaning {
  readonly near: readonly Near[]
  /** The terms of the query that name a speaker, in its order. */
  readonly speakers: readonly string[]
}

/** For the best match by words. The others get their share of it. */
const WORDS = 4.5
/** For each standard deviation by which a cosine is above the average: a turn's own, and those of the turns around it. */
const MEANING = { own: 0.45, itsQuestion: 0.3, next: 0.1, lastButOne: 0.15, bestNearby: 0.55 }
/** How many turns on each side are nearby. A server sends this many with each match. */
const NEARBY = 3
/** For the first speaker that the query names, for any other, and for what was said in the period that it names. */
const NAMED = { speaker: 2.5, otherSpeaker: 1.75, period: 3 }
/** A turn that tells something, against one like "Thanks! And you?". The first two are for the logarithm of a count. */
const TELLING = { terms: 0.25, namesAndNumbers: 0.6, time: 0.5, timeIfAsked: 1.5, endsInQuestion: -0.5 }
const MOST_COUNTED = { terms: 20, namesAndNumbers: 3 }
/** A fact or a note was kept because it tells something, so it gets what such a turn would. */
const KEPT = 1.5
/** For the logarithm of a reply's weight in the ranking by words. */
const ROLE = 2
/** Scores must be above 0, and stay in the range of a 32-bit float. */
const POINTS_PER_SCORE = 10
/** Cosines that differ by less than this are the same. */
const LEAST_DEVIATION = 1e-6

const NAME_OR_NUMBER = /(?<=\p{Ll} )\p{Lu}\p{Ll}|\d+/gu
const ENDS_IN_QUESTION = /[?？؟]$/

const isTurn = (entry: Entry) => entry.isMessage || !!entry.speaker

/** Gives a value's distance from the mean in standard deviations, so the range of a model's cosines does not matter. */
function standardiser(values: readonly number[]): (value: number) => number {
  // Sorted, as a sum's last digit would depend on the order in which the entries arrived.
  const sorted = Float64Array.from(values).sort()
  const mean = sorted.reduce((sum, value) => sum + value, 0) / sorted.length
  const deviation = Math.sqrt(sorted.reduce((sum, value) => sum + (value - mean) ** 2, 0) / sorted.length)
  return (value) => (value - mean) / Math.max(deviation, LEAST_DEVIATION)
}

function leadsOf(near: readonly Near[]): Map<Entry, number> {
  const asAsked = standardiser(near.map(({ score }) => score))
  const asSpoken = standardiser(near.map(({ firstPerson }) => firstPerson))
  return new Map(
    near.map(({ entry, score, firstPerson }) => [entry, entry.speaker ? asSpoken(firstPerson) : asAsked(score)]),
  )
}

/** A subject is named once and then discussed. An entry stands in for each neighbour that it lacks. */
function pointsForMeaning(entry: Entry, leads: ReadonlyMap<Entry, number>): number {
  const own = leads.get(entry) ?? 0
  const leadOf = (other: Entry | undefined) => (other && leads.get(other)) ?? own
  const [previous, next] = isTurn(entry) ? [entry.before, entry.after] : []
  let best = own
  for (let step = 0, before = previous, after = next; step < NEARBY; step++) {
    best = Math.max(best, leadOf(before), leadOf(after))
    before = before?.before
    after = after?.after
  }
  return (
    MEANING.own * own +
    MEANING.bestNearby * best +
    MEANING.next * leadOf(next) +
    MEANING.lastButOne * leadOf(previous?.before) +
    (previous?.asks ? MEANING.itsQuestion * leadOf(previous) : 0)
  )
}

const substances = new WeakMap<Entry, { points: number; hasTime: boolean }>()

/** What a turn tells, whatever the query. */
function substanceOf({ item, length }: Entry) {
  const { text } = item.found
  const names = text.match(NAME_OR_NUMBER)?.length ?? 0
  const hasTime = tellsWhen(text)
  const points =
    TELLING.terms * Math.log1p(Math.min(length, MOST_COUNTED.terms)) +
    TELLING.namesAndNumbers * Math.log1p(Math.min(names, MOST_COUNTED.namesAndNumbers)) +
    (hasTime ? TELLING.time : 0) +
    (ENDS_IN_QUESTION.test(text.trimEnd()) ? TELLING.endsInQuestion : 0)
  return { points, hasTime }
}

function pointsForSubstance(entry: Entry, isTimeAsked: boolean): number {
  if (!isTurn(entry)) return KEPT
  const { points, hasTime } = getOrAdd(substances, entry, () => substanceOf(entry))
  return points + (hasTime && isTimeAsked ? TELLING.timeIfAsked : 0)
}

function pointsForSpeaker({ speaker }: Entry, named: readonly string[]): number {
  const place = named.findIndex((term) => speaker?.includes(term))
  return place < 0 ? 0 : place ? NAMED.otherSpeaker : NAMED.speaker
}

/** Scores each entry that matches by its words or has a cosine above 0. */
export function fuse(byWords: readonly Scored[], { near, speakers }: Meaning, query: string): Scored[] {
  const mostByWords = byWords.reduce((most, { score }) => Math.max(most, score), 0)
  const shares = new Map(byWords.map(({ entry, score }) => [entry, score / mostByWords]))
  for (const { entry, score } of near) if (score > 0 && !shares.has(entry)) shares.set(entry, 0)
  const leads = leadsOf(near)
  const [isInPeriod, isTimeAsked, roleWeightOf] = [periodIn(query), asksWhen(query), roleWeights(query)]
  return Array.from(shares, ([entry, share]) => {
    const points =
      WORDS * share +
      pointsForMeaning(entry, leads) +
      pointsForSubstance(entry, isTimeAsked) +
      pointsForSpeaker(entry, speakers) +
      (isInPeriod?.(entry.item.found.saidAt) ? NAMED.period : 0) +
      ROLE * Math.log(roleWeightOf(entry))
    // Engines may differ in the last digit of a logarithm.
    return { entry, score: Math.fround(Math.exp(points / POINTS_PER_SCORE)) }
  })
}
