// Picks the messages that a device will rank. It reads a bounded part of each term's list, however long the history is.

import { rarityAmong, weightAt } from '../../agent/search/index.js'
import type { Tables } from '../indexing/tables.js'
import { type Lookup, lengthOf, type Postings, SAMPLE_EVERY } from './postings.js'

/** A term that more messages have is common: they are followed only where they have another of the query's terms. */
const LONGEST_LIST = 2000
const LONGEST_OVERLAP = 5000
const LONGEST_SAMPLE = 20_000
/** Only the rarest of a query's common terms are followed so. */
const MOST_COMMON = 6

export interface Corpus {
  readonly postings: Postings
  readonly count: number
  readonly length: number
  readonly sample: string
  readonly breathe: Tables['breathe']
}

interface Term {
  readonly token: string
  having: number
  /** Lists of docs that have it, which may overlap. */
  readonly lists: number[][]
}

async function followCommon({ postings, sample }: Corpus, terms: readonly Term[]): Promise<void> {
  const common = terms.filter(({ having }) => having > LONGEST_LIST)
  if (!common.length) return
  const samples = await postings.lookUp(
    common.map(({ token }) => ({ token, others: [sample] })),
    LONGEST_SAMPLE,
  )
  for (const [index, term] of common.entries())
    term.having = Math.max(term.having, (samples[index]?.length ?? 0) * SAMPLE_EVERY)

  const rare = terms.filter(({ having }) => having > 0 && having <= LONGEST_LIST)
  const followed = common.sort((a, b) => a.having - b.having).slice(0, MOST_COMMON)
  // Apart, so that the many which share a common term do not crowd out those which share a rare one.
  const lookups = followed.flatMap((term) =>
    [rare, followed.filter((other) => other !== term)]
      .filter(({ length }) => length)
      .map((others): Lookup & { term: Term } => ({
        term,
        token: term.token,
        others: others.map(({ token }) => token),
      })),
  )
  const found = lookups.length ? await postings.lookUp(lookups, LONGEST_OVERLAP) : []
  for (const [index, { term }] of lookups.entries()) term.lists.push(found[index] ?? [])
}

/** The numbers of the best docs by BM25, as if each had a term once, and how many docs have each token. */
export async function bestMatches(corpus: Corpus, tokens: readonly string[], count: number) {
  const lists = await corpus.postings.lookUp(
    tokens.map((token) => ({ token })),
    LONGEST_LIST + 1,
  )
  const terms = lists.map(
    (list, index): Term => ({ token: tokens[index] as string, having: list.length, lists: [list] }),
  )
  await followCommon(corpus, terms)
  const rarities = new Map<number, number>()
  for (const term of count ? terms : []) {
    await corpus.breathe()
    const rarity = rarityAmong(Math.max(corpus.count, term.having), term.having)
    for (const number of new Set(term.lists.flat())) rarities.set(number, (rarities.get(number) ?? 0) + rarity)
  }
  await corpus.breathe()
  const average = corpus.length / corpus.count || 1
  const scoreOf = (number: number, rarity: number) => rarity * weightAt(lengthOf(number) / average)
  const scores = Float64Array.from(rarities, ([number, rarity]) => scoreOf(number, rarity)).sort()
  const least = scores[scores.length - count] ?? 0
  await corpus.breathe()
  const best: { number: number; score: number }[] = []
  for (const [number, rarity] of rarities) {
    const score = scoreOf(number, rarity)
    if (score >= least) best.push({ number, score })
  }
  best.sort((a, b) => b.score - a.score || b.number - a.number)
  return {
    numbers: best.slice(0, count).map(({ number }) => number),
    more: rarities.size > count,
    having: terms.map(({ having }) => Math.min(having, corpus.count)),
  }
}
