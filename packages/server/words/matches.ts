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
  /** The place in the query of the word that it is a form of. */
  readonly word: number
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
    [rare, followed]
      .map((others) => others.filter(({ word }) => word !== term.word))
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

/**
 * The numbers of the best docs by BM25, as if each had a word once, and how many docs have each word. A word is a list
 * of tokens, any of which will do.
 */
export async function bestMatches(corpus: Corpus, words: readonly (readonly string[])[], count: number) {
  const forms = words.flatMap((tokens, word) => tokens.map((token) => ({ token, word })))
  const lists = await corpus.postings.lookUp(
    forms.map(({ token }) => ({ token })),
    LONGEST_LIST + 1,
  )
  const terms = forms.map((form, index): Term => {
    const list = lists[index] ?? []
    return { ...form, having: list.length, lists: [list] }
  })
  await followCommon(corpus, terms)
  const rarities = new Map<number, number>()
  const having: number[] = []
  for (const word of words.keys()) {
    await corpus.breathe()
    const own = terms.filter((term) => term.word === word)
    const numbers = new Set(own.flatMap((term) => term.lists.flat()))
    const docs = Math.min(corpus.count, Math.max(numbers.size, ...own.map((term) => term.having)))
    having.push(docs)
    const rarity = rarityAmong(corpus.count, docs)
    for (const number of count ? numbers : []) rarities.set(number, (rarities.get(number) ?? 0) + rarity)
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
    having,
  }
}
