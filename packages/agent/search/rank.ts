import { compareText } from '../../core/index.js'
import { periodIn } from './dates.js'
import type { Entry } from './entry.js'
import { type Findable, HIT_KINDS } from './hit.js'
import type { TermIndex } from './term-index.js'

export interface Scored {
  readonly entry: Entry
  readonly score: number
}

/** For an index that holds only some of the messages: the statistics of all, and which of its entries to rank. */
export interface Whole {
  readonly count: number
  readonly totalLength: number
  having(term: string): number
  /** Undefined leaves the entry out. Entries are neighbours only within one run. */
  runOf(entry: Entry): number | undefined
}

/** BM25's usual settings for short passages. */
const SATURATION = 0.9
const LENGTH_EFFECT = 0.4

/** Frequencies are whole numbers of this unit, as a sum of fractions would depend on the order of arrival. */
const UNIT = 2 ** 16
/** How much a word counts for the remarks one, two and three places away: a subject is named once, then discussed. */
const NEARBY = [0.3, 0.2, 0.1]
/** How much the words of a question count for the reply. */
const REPLY = 0.6
const SPEAKER_BOOST = 1.5
const PERIOD_BOOST = 2

/** BM25's inverse document frequency. */
export const rarityAmong = (all: number, having: number) => Math.log(1 + (all - having + 0.5) / (having + 0.5))

/** BM25's weight for a term that comes once, in a text of this many times the average length. */
export function weightAt(relativeLength: number): number {
  return (SATURATION + 1) / (1 + SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relativeLength))
}

/** Adds one term's BM25 share to every entry that has the term or is near one that does. */
function scoreTerm(index: TermIndex, term: string, scored: Entry[], whole?: Whole): void {
  const posting = index.postings.get(term)
  if (!posting) return
  const count = whole?.count ?? index.entries.size
  const perTerm = (LENGTH_EFFECT * count) / ((whole ?? index).totalLength || 1)
  const touched: Entry[] = []
  const credit = (entry: Entry, frequency: number) => {
    if (!entry.frequency) touched.push(entry)
    entry.frequency += Math.ceil(frequency)
  }
  const within = (entry: Entry | undefined, run: number) =>
    whole && entry && whole.runOf(entry) !== run ? undefined : entry
  posting.forEach((times, entry) => {
    const run = whole ? whole.runOf(entry) : 0
    if (run === undefined) return
    const frequency = (times * UNIT) / (1 - LENGTH_EFFECT + perTerm * entry.length)
    credit(entry, frequency)
    entry.isMatch = true
    let before = within(entry.before, run)
    let after = within(entry.after, run)
    // Who spoke is no subject of the conversation.
    if (!(before || after) || entry.speaker?.includes(term)) return
    const reply = entry.asks ? after : undefined
    if (reply) reply.isMatch = true
    for (const weight of NEARBY) {
      if (before) credit(before, frequency * weight)
      if (after) credit(after, frequency * (after === reply ? REPLY : weight))
      before = within(before?.before, run)
      after = within(after?.after, run)
    }
  })
  const rarity = rarityAmong(count, whole?.having(term) ?? posting.size)
  for (const entry of touched) {
    if (!entry.score) scored.push(entry)
    entry.score += (rarity * (SATURATION + 1) * entry.frequency) / (entry.frequency + SATURATION * UNIT)
    entry.frequency = 0
  }
}

/** Every entry that has one of the terms or replies to a question that does. Mere neighbours only lend weight. */
export function matches(index: TermIndex, terms: readonly string[], query: string, whole?: Whole): Scored[] {
  const scored: Entry[] = []
  for (const term of terms) scoreTerm(index, term, scored, whole)
  const isInPeriod = scored.length ? periodIn(query) : undefined
  const found: Scored[] = []
  for (const entry of scored) {
    if (entry.isMatch) {
      let { score } = entry
      if (entry.speaker?.some((term) => terms.includes(term))) score *= SPEAKER_BOOST
      if (isInPeriod?.(entry.item.found.saidAt)) score *= PERIOD_BOOST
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
