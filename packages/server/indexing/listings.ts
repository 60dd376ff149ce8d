import {
  compareText,
  type Fields,
  type Found,
  isArchived,
  isListed,
  isName,
  isObject,
  LISTED_TYPES,
  type Listing,
  listWith,
  OWN_FIELDS,
  placeOf,
  positionOf,
  pushTo,
  recordsNamedBy,
  StoredRecord,
  THREAD_INFO,
  type ThreadsQuery,
} from '../../core/index.js'
import { after, END, HASH_WIDTH, hashOf, SIGNED_WIDTH, signed, startingWith, unsigned } from './keys.js'
import { inSlices, type KeyRange, type Row, type Tables } from './tables.js'

/** The fields that place a thread. The name of any other is the app's, so only its hash is kept. */
const PLACING = ['archived', 'pinned', ...OWN_FIELDS]
/** The end of a source key's thread, and of its time. */
const [THREAD_END, TIME_END] = [1 + HASH_WIDTH, 2 + HASH_WIDTH + SIGNED_WIDTH]
const THREADS_PER_SCAN = 500
const ALL = 2 ** 32

interface Listed {
  readonly listing: Listing
  readonly place: string
}

const listingKey = (thread: string) => `l${hashOf(thread)}`
const sourcesKey = (thread: string) => `d${hashOf(thread)}`
const placeKey = ({ listing, place }: Listed) => `p${Number(isArchived(listing))}${place}`
const placeRow = (listed: Listed): Row => [placeKey(listed), recordsNamedBy(listed.listing).join()]

/** All that a listing takes from a record. */
function sourceOf(prefix: string, { type, saidAt, id, value }: StoredRecord): Row {
  const key = prefix + LISTED_TYPES.indexOf(type) + signed(saidAt) + id
  if (type !== THREAD_INFO || !isObject(value) || !isName(value.field) || !Number.isSafeInteger(value.n))
    return [key, '']
  const field = PLACING.includes(value.field) ? value.field : `~${hashOf(value.field)}`
  return [key, JSON.stringify({ field, n: value.n, to: value.to === true })]
}

function withSource(listing: Listing | undefined, [key, value]: Row): Listing {
  const { writer, clock } = positionOf(key.slice(TIME_END))
  const t = LISTED_TYPES[Number(key[THREAD_END])] as string
  const fields: Fields = { f: 1, t, at: unsigned(key.slice(THREAD_END + 1, TIME_END)), v: value && JSON.parse(value) }
  return listWith(listing, new StoredRecord(writer, clock, fields))
}

function sourcesByThread(records: readonly StoredRecord[]): Map<string, Row[]> {
  const byThread = new Map<string, StoredRecord[]>()
  for (const record of new Map(records.map((one) => [one.id, one])).values())
    if (record.topic && LISTED_TYPES.includes(record.type)) pushTo(byThread, record.topic, record)
  return new Map(
    Array.from(byThread, ([thread, own]) => {
      const prefix = sourcesKey(thread)
      return [thread, own.map((record) => sourceOf(prefix, record))]
    }),
  )
}

async function listedOf(tables: Tables, threads: readonly string[]): Promise<(Listed | undefined)[]> {
  const found = await tables.rows.scan(threads.map(listingKey).map(startingWith), 1)
  return found.map(([row]) => row && JSON.parse(row[1]))
}

type Change = readonly [thread: string, was: Listed | undefined, listing: Listing | undefined]

async function store(tables: Tables, changes: readonly Change[], rows: Row[]): Promise<void> {
  const stale: string[] = []
  for (const [thread, was, listing] of changes) {
    if (listing === was?.listing) continue
    if (was) stale.push(placeKey(was))
    if (!listing) stale.push(listingKey(thread))
    else {
      const listed = { listing, place: placeOf(thread, listing) }
      rows.push([listingKey(thread), JSON.stringify(listed)])
      if (isListed(listing)) rows.push(placeRow(listed))
    }
  }
  if (stale.length) await tables.rows.delete(stale)
  if (rows.length) await tables.rows.put(rows)
}

/** Keeps the threads' listings up as records come. */
export async function list(tables: Tables, records: readonly StoredRecord[]): Promise<void> {
  const sources = sourcesByThread(records)
  if (!sources.size) return
  const held = await listedOf(tables, [...sources.keys()])
  const changes = [...sources].map(
    ([thread, rows], index): Change => [thread, held[index], rows.reduce(withSource, held[index]?.listing)],
  )
  await store(tables, changes, [...sources.values()].flat())
}

/** Makes afresh each listing that names one of these dead records. */
export async function unlist(tables: Tables, records: readonly StoredRecord[]): Promise<void> {
  const sources = sourcesByThread(records)
  if (!sources.size) return
  await tables.rows.delete([...sources.values()].flat().map(([key]) => key))
  const dead = new Set(records.map(({ id }) => id))
  const held = await listedOf(tables, [...sources.keys()])
  const stale = [...sources.keys()]
    .map((thread, index) => ({ thread, was: held[index] }))
    .filter(({ was }) => was && recordsNamedBy(was.listing).some((id) => dead.has(id)))
  if (!stale.length) return
  const prefixes = stale.map(({ thread }) => sourcesKey(thread))
  const info = await tables.rows.scan(
    prefixes.map((prefix) => startingWith(prefix + LISTED_TYPES.indexOf(THREAD_INFO))),
    ALL,
  )
  const last = await tables.rows.scan(prefixes.map(startingWith), 1, true)
  const listingAt = (index: number) =>
    [...(info[index] ?? []), ...(last[index] ?? [])].reduce<Listing | undefined>(withSource, undefined)
  await store(
    tables,
    stale.map(({ thread, was }, index): Change => [thread, was, listingAt(index)]),
    [],
  )
}

/** The rows that place these threads. */
async function placesOf(tables: Tables, threads: readonly string[]): Promise<Row[]> {
  const rows: Row[] = []
  for await (const some of inSlices(tables, [...new Set(threads)], THREADS_PER_SCAN))
    for (const listed of await listedOf(tables, some)) if (listed) rows.push(placeRow(listed))
  return rows
}

export async function findThreads(
  tables: Tables,
  { only, archived, after: last = '', count }: ThreadsQuery,
): Promise<Found> {
  const ranges = (archived === undefined ? [0, 1] : [Number(archived)]).map(
    (flag): KeyRange => [after(`p${flag}${last}`), `p${flag}${END}`],
  )
  const rows = only
    ? (await placesOf(tables, only)).filter(([key]) => ranges.some(([from, to]) => key >= from && key < to))
    : (await tables.rows.scan(ranges, Math.min(count + 1, ALL))).flat()
  rows.sort(([a], [b]) => compareText(a.slice(2), b.slice(2)))
  return { ids: rows.slice(0, count).flatMap(([, ids]) => ids.split(',')), more: rows.length > count }
}
