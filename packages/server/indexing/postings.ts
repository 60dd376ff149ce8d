import {
  bucketOf,
  CHECKSUM_MODULUS,
  checksumOf,
  compareText,
  type Found,
  fail,
  orderOf,
  positionOf,
  type Query,
  quote,
  type StoredRecord,
  type SubjectsQuery,
  subjectsOf,
  type TopicQuery,
} from '../../core/index.js'
import { after, digits, END, HASH_WIDTH, hashOf, SIGNED_WIDTH, signed, startingWith } from './keys.js'
import { findThreads, list, unlist } from './listings.js'
import { inSlices, type KeyRange, ROWS_PER_SLICE, type Row, scanAll, type Tables, type TextQuery } from './tables.js'
import { postAsks } from './turn-rows.js'

const RECORDS_PER_SLICE = 100
const BUCKETS_PER_SCAN = 64
const BUCKET_WIDTH = 4
/** The end of a topic key's hash, and of its order. */
const [TOPIC_END, ORDER_END] = [1 + HASH_WIDTH, 1 + HASH_WIDTH + SIGNED_WIDTH]

const topicKey = (type: string, topic: string) => `t${hashOf(type, topic)}`
const bucketKey = (bucket: number) => `b${digits(bucket, BUCKET_WIDTH)}`

/** The key of the checksum of the records whose keys start so. */
const totalKey = (key: string) => `c${key.slice(1, TOPIC_END)}`

/** Adds the records' rows, or with a `sign` of -1 deletes them. A record that a log holds twice counts once. */
async function change(tables: Tables, records: readonly StoredRecord[], sign: 1 | -1): Promise<void> {
  const placed = new Map(records.map((one) => [topicKey(one.type, one.topic) + signed(orderOf(one)) + one.id, one]))
  const wanted = [...placed.keys(), ...new Set([...placed.keys()].map(totalKey))]
  const held = new Map(
    (
      await tables.rows.scan(
        wanted.map((key) => [key, after(key)]),
        1,
      )
    ).flat(),
  )
  const totals = new Map<string, number>()
  const keys = new Set<string>()
  for (const [key, record] of placed) {
    if (held.has(key) === sign > 0) continue
    const total = totals.get(totalKey(key)) ?? Number(held.get(totalKey(key)) ?? 0)
    totals.set(totalKey(key), (total + CHECKSUM_MODULUS + sign * checksumOf([record])) % CHECKSUM_MODULUS)
    keys.add(key)
    for (const subject of subjectsOf(record)) keys.add(bucketKey(bucketOf(subject)) + record.id)
  }
  const rows = sign > 0 ? Array.from(keys, (key): Row => [key, '']) : []
  const stale = sign > 0 ? [] : [...keys]
  for (const [key, total] of totals) {
    if (total) rows.push([key, `${total}`])
    else stale.push(key)
  }
  for await (const some of inSlices(tables, rows, ROWS_PER_SLICE)) await tables.rows.put(some)
  for await (const some of inSlices(tables, stale, ROWS_PER_SLICE)) await tables.rows.delete(some)
}

/** Has queries find these history records. To post one again changes nothing. */
export async function post(tables: Tables, history: readonly StoredRecord[]): Promise<void> {
  for await (const records of inSlices(tables, history, RECORDS_PER_SLICE)) {
    await change(tables, records, 1)
    await list(tables, records)
    await tables.text.add(records)
    await postAsks(tables.rows, records)
  }
}

export async function unpost(tables: Tables, history: readonly StoredRecord[]): Promise<void> {
  for await (const records of inSlices(tables, history, RECORDS_PER_SLICE)) {
    await change(tables, records, -1)
    await unlist(tables, records)
    await tables.text.remove(records)
  }
}

async function findInTopic(
  tables: Tables,
  { types, topic, before = Infinity, count, sums }: TopicQuery,
): Promise<Found> {
  const prefixes = [...new Set(types)].map((type) => topicKey(type, topic))
  const newest = async (from: string, to: string, most: number) => {
    const ranges = prefixes.map((prefix): KeyRange => [prefix + from, prefix + to])
    return (await scanAll(tables, ranges, most, true))
      .map(([key]) => ({ order: key.slice(TOPIC_END, ORDER_END), id: key.slice(ORDER_END) }))
      .map((entry) => ({ ...entry, ...positionOf(entry.id) }))
      .sort((a, b) => compareText(b.order, a.order) || b.writer - a.writer || b.clock - a.clock)
  }
  const top = before === Infinity ? END : signed(before)
  const found = await newest('', top, count + 1)
  const last = found[count - 1]?.order
  let page = found.slice(0, count)
  let more = found.length > count
  if (last !== undefined && found[count]?.order === last) {
    page = page.filter(({ order }) => order > last).concat(await newest(last, last + END, Infinity))
    more = (await newest('', last, 1)).length > 0
  }
  const ids = page.map(({ id }) => id)
  if (!sums) return { ids, more }
  if (!more) return { ids, more, rest: 0 }
  const totals = (await tables.rows.scan(prefixes.map(totalKey).map(startingWith), 1)).flat()
  const newer = checksumOf(top === END ? page : page.concat(await newest(top, END, Infinity)))
  const rest = totals.reduce((sum, [, total]) => sum + Number(total), CHECKSUM_MODULUS - newer) % CHECKSUM_MODULUS
  return { ids, more, rest }
}

async function findInBuckets(tables: Tables, { buckets, count }: SubjectsQuery): Promise<Found> {
  const prefixes = [...new Set(buckets)].filter((bucket) => bucket >= 0 && bucket < 2 ** 16).map(bucketKey)
  const ids = new Set<string>()
  for (let at = 0; at < prefixes.length && ids.size <= count; at += BUCKETS_PER_SCAN) {
    const rows = await scanAll(tables, prefixes.slice(at, at + BUCKETS_PER_SCAN).map(startingWith), count + 1)
    for (const [key] of rows) ids.add(key.slice(1 + BUCKET_WIDTH))
  }
  return { ids: [...ids].slice(0, count), more: ids.size > count }
}

export async function find(tables: Tables, query: Query | TextQuery): Promise<Found> {
  const kind: string = query.of
  if (query.of === 'topic') return findInTopic(tables, query)
  if (query.of === 'subjects') return findInBuckets(tables, query)
  if (query.of === 'threads') return findThreads(tables, query)
  if (query.of === 'words' || query.of === 'picked') return tables.text.find(query)
  return fail('invalid_argument', `This store has no index for a query of ${quote(kind)}.`)
}
