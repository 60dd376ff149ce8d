import { compareText } from '../../core/index.js'
import { periodIn } from './dates.js'
import type { Entry } from './entry.js'
import { type Findable, HIT_KINDS } from './hit.js'
import { brevityOf, roleWeights } from './roles.js'
import type { TermIndex } from './term-index.js'
import { variantsOf, withoutStopWords } from './variants.js'

export interface Scored {
  readonly entry: Entry
  readonly score: number
}

/** For an index that holds only some of the messages: the statistics of all, and which of its entries to rank. */
export interface Whole {
  readonly count: number
  readonly totalLength: number
  /** Counts the server's messages under the term or a variant of it, and other entries under the term itself. */
  having(term: string): number
  /** Undefined leaves the entry out. Entries are neighbours only within one run. Negative if the server lacks it. */
  runOf(entry: Entry): number | undefined
}

/** BM25's usual k1 and b for short passages. */
const PASSAGE = { saturation: 0.9, lengthEffect: 0.4 }
/** A long message has more subjects than a short one, and repeats itself, where a long fact or note says more about one. */
const MESSAGE = { saturation: 0.7, lengthEffect: 0.6 }
const settingsOf = (entry: Entry) => (entry.isMessage ? MESSAGE : PASSAGE)

/** Frequencies are whole numbers of this unit, as a sum of fractions would depend on the order of arrival. */
const UNIT = 2 ** 16
/** How much a word counts for the remarks one, two and three places away: a subject is named once, then discussed. */
const NEARBY = [0.3, 0.2, 0.1]
/** How much the words of a question count for the reply. */
const REPLY = 0.6
/** How much a word counts that has only a stem of another language in common with the query's. */
const VARIANT = 0.7
const SPEAKER_BOOST = 1.5
const PERIOD_BOOST = 2

/** BM25's inverse document frequency. */
export const rarityAmong = (all: number, having: number) => Math.log(1 + (all - having + 0.5) / (having + 0.5))

const lengthFactor = (effect: number, relativeLength: number) => 1 - effect + effect * relativeLength

/** BM25's weight for a term that comes once, in a message of this many times the average length. */
export function weightAt(relativeLength: number): number {
  const { saturation, lengthEffect } = MESSAGE
  return (saturation + 1) / (1 + saturation * lengthFactor(lengthEffect, relativeLength))
}

/** The entries that have a variant of the term but not the term itself, and how many times. */
function variantUses(index: TermIndex, term: string): Map<Entry, number> {
  const uses = new Map<Entry, number>()
  for (const variant of index.variantCount ? variantsOf(term) : [])
    index.postings.get(variant)?.forEach((times, entry) => {
      uses.set(entry, Math.max(times, uses.get(entry) ?? 0))
    })
  if (uses.size) index.postings.get(term)?.forEach((_, entry) => void uses.delete(entry))
  return uses
}

/** Adds one term's BM25 share to every entry that has the term or is near one that does. */
function scoreTerm(index: TermIndex, term: string, scored: Entry[], whole?: Whole): void {
  const posting = index.postings.get(term)
  const variants = variantUses(index, term)
  if (!posting && !variants.size) return
  const count = whole?.count ?? index.entries.size
  const perTerm = count / ((whole ?? index).totalLength || 1)
  const touched: Entry[] = []
  const credit = (entry: Entry, frequency: number) => {
    if (!entry.frequency) touched.push(entry)
    entry.frequency += Math.ceil(frequency)
  }
  const within = (entry: Entry | undefined, run: number) =>
    whole && entry && whole.runOf(entry) !== run ? undefined : entry
  const countUse = (times: number, entry: Entry) => {
    const run = whole ? whole.runOf(entry) : 0
    if (run === undefined) return
    const frequency = (times * UNIT) / lengthFactor(settingsOf(entry).lengthEffect, perTerm * entry.length)
    credit(entry, frequency)
    entry.isMatch = true
    let before = within(entry.before, run)
    let after = within(entry.after, run)
    // Who spoke is no subject of the conversation.
    if (!(before || after) || entry.speaker?.includes(term)) return
    const reply = entry.asks ? after : undefined
    if (reply) reply.isMatch = true
    const lent = frequency * brevityOf(entry)
    for (const weight of NEARBY) {
      if (before) credit(before, lent * weight)
      if (after) credit(after, lent * (after === reply ? REPLY : weight))
      before = within(before?.before, run)
      after = within(after?.after, run)
    }
  }
  posting?.forEach(countUse)
  let having = whole?.having(term) ?? posting?.size ?? 0
  for (const [entry, times] of variants) {
    countUse(times * VARIANT, entry)
    if (!whole || (whole.runOf(entry) ?? 0) < 0) having++
  }
  const rarity = rarityAmong(count, having)
  for (const entry of touched) {
    if (!entry.score) scored.push(entry)
    const { saturation } = settingsOf(entry)
    entry.score += (rarity * (saturation + 1) * entry.frequency) / (entry.frequency + saturation * UNIT)
    entry.frequency = 0
  }
}

/** How much more a match by words alone counts for its speaker and its date. */
function boostsFor(query: string, terms: readonly string[]): (entry: Entry) => number {
  const isInPeriod = periodIn(query)
  return ({ speaker, item }) =>
    (speaker?.some((term) => terms.includes(term)) ? SPEAKER_BOOST : 1) *
    (isInPeriod?.(item.found.saidAt) ? PERIOD_BOOST : 1)
}

/** Every entry that has one of the terms or replies to a question that does. Mere neighbours only lend weight. */
export function matches(
  index: TermIndex,
  terms: readonly string[],
  query: string,
  whole?: Whole,
  boostOf = boostsFor(query, terms),
): Scored[] {
  const scored: Entry[] = []
  for (const term of withoutStopWords(terms, query)) scoreTerm(index, term, scored, whole)
  const weightOf = roleWeights(query)
  const found: Scored[] = []
  for (const entry of scored) {
    if (entry.isMatch) {
      const score = entry.score * weightOf(entry) * boostOf(entry)
      // Engines may differ in the last digit of a logarithm.
      found.push({ entry, score: Math.fround(score) })
    }
    entry.score = 0
    entry.isMatch = false
  }
  return found
}

function breakTie(a: Findable, b: Findable): number {
  if (a.kind !== b.kind) return HIT_KINDS.indexOf(a.kind) - HIT_KINDS.indexOf(b.kind)
  const byTime = a.kind === 'note' || a.kind === 'message' ? b.saidAt - a.saidAt : 0
  return byTime || compareText(a.key, b.key) || compareText(a.text, b.text) || compareText(a.id, b.id)
}

const compare = (a: Scored, b: Scored) => b.score - a.score || breakTie(a.entry.item.found, b.entry.item.found)

/** The best that `accepts` lets through, in order, without sorting all the others. */
export function best(all: readonly Scored[], limit: number, accepts: (found: Findable) => boolean): Scored[] {
  let kept: Scored[] = []
  let worst: Scored | undefined
  for (const candidate of all) {
    if ((worst && compare(candidate, worst) > 0) || !accepts(candidate.entry.item.found)) continue
    if (kept.push(candidate) > 2 * limit) {
      kept = kept.sort(compare).slice(0, limit)
      worst = kept[limit - 1]
    }
  }
  return kept.sort(compare).slice(0, limit)
}
