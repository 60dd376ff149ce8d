// The full-text index of one space. The database holds no word and no stem, only hashes under the space's own salt.
//
// Beside the postings it keeps these rows:
//   w                             the salt and the totals
//   m  thread, time, id           a message in the order of speech, and its doc's number
//   n  place of a doc             the key of that row

import { createHash, randomBytes } from 'node:crypto'
import { termsOfMessage } from '../../agent/search/index.js'
import { variantsOf } from '../../agent/search/variants.js'
import { type Found, getOrAdd, idOf, type StoredRecord, type WordsQuery } from '../../core/index.js'
import {
  after,
  digits,
  END,
  HASH_WIDTH,
  hashOf,
  SIGNED_WIDTH,
  signed,
  startingWith,
  unsigned,
} from '../indexing/keys.js'
import {
  inSlices,
  type KeyRange,
  type Listed,
  type PickQuery,
  ROWS_PER_SLICE,
  type Row,
  scanAll,
  type Tables,
  type TextIndex,
  type TextQuery,
} from '../indexing/tables.js'
import { bestMatches } from './matches.js'
import { type Doc, numberFor, type Postings, placeOf, SAMPLE_EVERY, SAMPLE_TERM } from './postings.js'

const TOTALS = 'w'
const PLACES = 'n'
const [THREAD_END, TIME_END] = [1 + HASH_WIDTH, 1 + HASH_WIDTH + SIGNED_WIDTH]
const ID_PART = 11
/** How far the ranker looks on each side of a match. */
const NEIGHBOURS = 3
/** More would not fit in PostgreSQL's `tsvector`. */
const MOST_TERMS_PER_DOC = 20_000
/** The database's work for this many tokens takes a few milliseconds. */
const TOKENS_PER_SLICE = 500

interface Totals {
  readonly salt: string
  /** The place of the next doc. */
  next: number
  count: number
  length: number
}

const keyOf = ({ topic, saidAt, writer, clock }: StoredRecord) =>
  `m${hashOf(topic)}${signed(saidAt)}${digits(writer)}${digits(clock)}`

const idIn = (key: string) =>
  idOf(Number.parseInt(key.slice(TIME_END, TIME_END + ID_PART), 36), Number.parseInt(key.slice(TIME_END + ID_PART), 36))

const placeKey = (number: number) => PLACES + digits(placeOf(number), 8)

export function tokenizer(salt: string): (term: string) => string {
  const known = new Map<string, string>()
  const hash = (term: string) => createHash('sha256').update(`${salt}${term}`).digest().readUIntBE(0, 6).toString(36)
  return (term) => getOrAdd(known, term, () => hash(term))
}

/** Joins windows that overlap. Each is a list of keys in order. */
function runsOf(windows: string[][]): string[][] {
  const runs: string[][] = []
  for (const window of windows.sort(([a = ''], [b = '']) => (a < b ? -1 : a > b ? 1 : 0))) {
    const run = runs.at(-1) ?? []
    const last = run.at(-1) ?? ''
    if ((window[0] as string) > last) runs.push(window)
    else run.push(...window.filter((key) => key > last))
  }
  return runs
}

export class WordIndex implements TextIndex {
  private readonly tables: Pick<Tables, 'rows' | 'breathe'>
  private readonly postings: Postings

  constructor(tables: Pick<Tables, 'rows' | 'breathe'>, postings: Postings) {
    this.tables = tables
    this.postings = postings
  }

  async add(records: readonly StoredRecord[]): Promise<void> {
    const { totals, messages } = await this.lookUp(records)
    const fresh = messages.filter(({ number }) => number === undefined)
    const rows: Row[] = []
    await this.eachSlice(totals, fresh, this.postings.add.bind(this.postings), ({ key }, length) => {
      const number = numberFor(totals.next++, length)
      totals.count++
      totals.length += length
      rows.push([key, String(number)], [placeKey(number), key])
      return number
    })
    if (rows.length) await this.tables.rows.put([...rows, [TOTALS, JSON.stringify(totals)]])
  }

  async remove(records: readonly StoredRecord[]): Promise<void> {
    const { totals, messages } = await this.lookUp(records)
    const held = messages.filter(({ number }) => number !== undefined)
    if (!held.length) return
    await this.eachSlice(totals, held, this.postings.remove.bind(this.postings), ({ number = 0 }, length) => {
      totals.count--
      totals.length -= length
      return number
    })
    await this.tables.rows.delete(held.flatMap(({ key, number = 0 }) => [key, placeKey(number)]))
    // A new salt leaves no way to test a guess against whatever copy of a hash the database has left behind.
    if (totals.count) await this.tables.rows.put([[TOTALS, JSON.stringify(totals)]])
    else await this.tables.rows.delete([TOTALS])
  }

  find(query: TextQuery): Promise<Found> {
    return query.of === 'words' ? this.findWords(query) : this.findPicked(query)
  }

  private async findPicked({ latest, pick }: PickQuery): Promise<Found> {
    const rows = await scanAll(this.tables, [startingWith(PLACES)], latest + 1, true)
    const keys = new Map<string, string>()
    const messages: Listed[] = []
    for await (const some of inSlices(this.tables, rows.slice(0, latest), ROWS_PER_SLICE))
      for (const [, key] of some) {
        const id = idIn(key)
        keys.set(id, key)
        messages.push({ id, saidAt: unsigned(key.slice(THREAD_END, TIME_END)) })
      }
    const runs = await this.runsAround(pick(messages).flatMap((id) => keys.get(id) ?? []))
    return { ids: runs.flat().map(idIn), more: rows.length > latest }
  }

  private async findWords({ terms, count }: WordsQuery): Promise<Found> {
    const { postings, tables } = this
    const [[row] = []] = await tables.rows.scan([startingWith(TOTALS)], 1)
    const totals = totalsIn(row)
    const tokenOf = tokenizer(totals.salt)
    const corpus = { ...totals, postings, sample: tokenOf(SAMPLE_TERM), breathe: tables.breathe }
    const tokens = terms.map((term) => [term, ...variantsOf(term)].map(tokenOf))
    const { numbers, more, having } = await bestMatches(corpus, tokens, count)
    const places = numbers.length ? await tables.rows.scan(numbers.map(placeKey).map(startingWith), 1) : []
    const runs = await this.runsAround(places.flat().map(([, key]) => key))
    const words = { count: totals.count, length: totals.length, having, runs: runs.map(({ length }) => length) }
    return { ids: runs.flat().map(idIn), more, words }
  }

  private async runsAround(keys: readonly string[]): Promise<string[][]> {
    if (!keys.length) return []
    const { rows } = this.tables
    const around = (rangeOf: (key: string, thread: string) => KeyRange, isReversed: boolean) =>
      rows.scan(
        keys.map((key) => rangeOf(key, key.slice(0, THREAD_END))),
        NEIGHBOURS,
        isReversed,
      )
    const earlier = await around((key, thread) => [thread, key], true)
    const later = await around((key, thread) => [after(key), thread + END], false)
    const keysIn = (found: Row[] = []) => found.map(([key]) => key)
    return runsOf(keys.map((key, index) => [...keysIn(earlier[index]).reverse(), key, ...keysIn(later[index])]))
  }

  /** The messages among the records, each with its number if it has one. */
  private async lookUp(records: readonly StoredRecord[]): Promise<{ totals: Totals; messages: Message[] }> {
    const byKey = new Map(records.filter(({ type }) => type === 'message').map((record) => [keyOf(record), record]))
    const [first, ...found] = byKey.size
      ? await this.tables.rows.scan([TOTALS, ...byKey.keys()].map(startingWith), 1)
      : []
    const numberIn = ([row]: Row[] = []) => row && Number(row[1])
    const messages = [...byKey].map(([key, record], index) => ({ key, record, number: numberIn(found[index]) }))
    return { totals: totalsIn(first?.[0]), messages }
  }

  /** Makes docs of the messages that have words, and hands them over a few at a time. */
  private async eachSlice(
    { salt }: Totals,
    messages: readonly Message[],
    take: (docs: Doc[]) => Promise<void>,
    numberOf: (message: Message, length: number) => number,
  ): Promise<void> {
    const [tokenOf, stems] = [tokenizer(salt), new Map<string, string>()]
    const docs: Doc[] = []
    let tokens = 0
    for (const message of messages) {
      await this.tables.breathe()
      const found = termsOfMessage(message.record, stems)
      if (!found) continue
      const number = numberOf(message, found.length)
      const terms = found.terms.slice(0, MOST_TERMS_PER_DOC)
      if (placeOf(number) % SAMPLE_EVERY === 0) terms.push(SAMPLE_TERM)
      docs.push({ number, tokens: [...new Set(terms.map(tokenOf))] })
      tokens += terms.length
      if (tokens < TOKENS_PER_SLICE) continue
      await take(docs.splice(0))
      tokens = 0
    }
    if (docs.length) await take(docs)
  }
}

interface Message {
  readonly key: string
  readonly record: StoredRecord
  readonly number: number | undefined
}

const totalsIn = (row: Row | undefined): Totals =>
  row ? JSON.parse(row[1]) : { salt: randomBytes(12).toString('hex'), next: 1, count: 0, length: 0 }
