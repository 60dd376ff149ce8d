import { expect } from 'vitest'
import {
  bucketOf,
  elide,
  encodeDated,
  findIn,
  isHistory,
  joinRanges,
  Ledger,
  offsetOf,
  rangesOf,
  seal,
  subjects,
  unseal,
  Writer,
} from '../../packages/core/index.js'
import { indexOf } from '../../packages/server/store/store-index.js'
import { seeded } from '../support/random.js'

export const SPACE = 'zoë'
const TYPES = ['message', 'message', 'message', 'journal', 'summary', 'thread', 'chunk']

export function ledgerOf(updates, mayElide = false) {
  const ledger = new Ledger((error) => {
    throw error
  })
  ledger.mayElide = mayElide
  ledger.merge(updates.map(unseal))
  return ledger
}

/** What each clock holds, whatever the order of arrival and however it is cut into pieces. */
export function contentOf(pieces) {
  const clocks = new Map()
  for (const { writer, clock, size, records, elided } of pieces) {
    for (let at = clock; at < clock + size; at++) clocks.set(`${writer}:${at}`, 'dead')
    for (const [, from, length] of elided ?? [])
      for (let at = from; at < from + length; at++) clocks.set(`${writer}:${at}`, 'elided')
    for (const { clock, body, offset, gone } of records)
      if (!gone) clocks.set(`${writer}:${clock}`, `${offset.low} ${offset.high} ${body}`)
  }
  return [...clocks].map((pair) => pair.join(' ')).sort()
}

/** A space made of seeded writes, held whole beside the store that is being tested. */
export class ModelSpace {
  readonly ledger = ledgerOf([])
  readonly random
  readonly threads
  private readonly writers

  constructor(seed, threads = 12) {
    this.random = seeded(seed)
    this.threads = Array.from({ length: threads }, (_, index) => `<thread ${index}>`)
    this.writers = [1, 2, 3].map((index) => new Writer({ actor: `actor ${index}` }, this.random))
  }

  /** Adds a commit to the ledger, and returns its effects. */
  write(fields) {
    const { random, ledger } = this
    const commits = random.pick(this.writers).write(ledger, 1000 + random.int(50), fields)
    const offset = offsetOf(-random.int(3), random.int(3))
    for (const record of commits.flatMap(({ records }) => records)) record.offset = offset
    return { commits, dead: rangesOf(ledger.add(commits).removed) }
  }

  fields(length = this.random.pick([10, 100, 2000])) {
    const { random } = this
    if (random.chance(0.3)) return { t: 'claim', k: `key${random.int(20)}`, op: 'set', src: 2, v: random.int(99) }
    const [t, topic] = [random.pick(TYPES), random.pick(this.threads)]
    const n = random.chance(0.8) ? random.int(40) - 5 : undefined
    const field = random.pick(['title', 'pinned', 'archived', `meta ${topic}`])
    return {
      t,
      topic,
      said: random.int(60) - 10,
      about: [subjects.thread(topic), subjects.message(`m${random.int(200)}`)],
      was: random.chance(0.03) ? ['1.1'] : undefined,
      v: t === 'thread' ? { n, field, to: random.chance(0.5) } : { n, text: `said in ${topic}`.padEnd(length, '.') },
    }
  }

  talk(records = 1 + this.random.int(4), length = undefined) {
    return this.write(Array.from({ length: records }, () => this.fields(length)))
  }

  prune(records) {
    return this.write([{ t: 'prune', v: { ranges: rangesOf(records) } }])
  }

  /** A few records, the newest of a thread, or a long stretch of one writer's. */
  pruneSome() {
    const { random, ledger } = this
    const [writer, end] = random.pick([...ledger.vector()])
    const kinds = [
      () => random.shuffle(ledger.allRecords()).slice(0, 8),
      () => ledger.records('message', random.pick(this.threads)).filter(({ saidAt }) => saidAt > 20),
      () => ledger.within([writer, random.int(end), 400]),
    ]
    return this.prune(random.pick(kinds)())
  }

  whole() {
    return seal(this.ledger.encodeAll())
  }

  query() {
    const { random, threads } = this
    const count = random.pick([1, 3, 20, 5000])
    const maybe = (value) => (random.chance(0.5) ? value : undefined)
    const some = (items) => items.filter(() => random.chance(0.5))
    const kind = random.int(3)
    if (kind === 0) {
      const [topic, before] = [random.pick(threads), maybe(random.int(50) - 8)]
      return { of: 'topic', topic, types: some(TYPES), before, sums: maybe(true), count }
    }
    if (kind === 1) {
      const named = [subjects.thread(random.pick(threads)), ...[1, 2, 3].map(() => `g:m${random.int(200)}`)]
      return { of: 'subjects', buckets: [-1, ...some(named).map(bucketOf)], count }
    }
    const after = maybe(`${random.int(2)}${'1eb208c2dc0000'.padEnd(46, '0')}`)
    return { of: 'threads', archived: maybe(random.chance(0.5)), only: maybe([...some(threads), 'none']), after, count }
  }

  async expectAnswers(reader, queries = 12) {
    const { ledger, random } = this
    for (let left = queries; left > 0; left--) {
      const query = this.query()
      const [found, right] = [await reader.find(query), findIn(ledger, query)]
      if (query.of !== 'subjects') expect(found, JSON.stringify(query)).toEqual(right)
      else {
        expect([new Set(found.ids).size, found.more]).toEqual([right.ids.length, right.more])
        expect(findIn(ledger, { ...query, count: Infinity }).ids).toEqual(expect.arrayContaining(found.ids))
      }
    }
    const ranges = [...ledger.vector(), [7, 7]].flatMap(([writer, end]) =>
      [1, 5, random.pick([40, 2 ** 32])].map((length) => [writer, random.int(end + 2), length]),
    )
    await this.expectRecords(reader, ranges, random.pick([20_000, undefined]))
  }

  async expectRecords(reader, ranges, maxBytes = undefined) {
    const pieces = []
    for (let rest = ranges; rest.length; ) {
      const page = await reader.read(rest, maxBytes)
      pieces.push(...page.pieces)
      rest = page.rest
    }
    const right = joinRanges(ranges).flatMap((range) => this.ledger.pieces(range))
    expect(contentOf(pieces)).toEqual(contentOf(right))
    expect(pieces.reduce((sum, { size }) => sum + size, 0)).toBe(contentOf(right).length)
    expect(pieces.flatMap(({ records }) => records).map(({ type }) => type)).toEqual(
      right.flatMap(({ records }) => records).map(({ type }) => type),
    )
  }

  /** The core, the log and the index all agree with the ledger. */
  async expectStored(store, queries = 12) {
    const { ledger } = this
    const core = await indexOf(store).follow(SPACE, 0)
    const log = await store.read(SPACE, 0)
    expect(contentOf(ledgerOf(core.updates, true).since())).toEqual(contentOf(ledger.since().map((one) => elide(one))))
    expect(contentOf(ledgerOf(log.updates).since())).toEqual(contentOf(ledger.since()))
    expect(core).toMatchObject({ isCore: true, seq: log.seq, bytes: Buffer.concat(log.updates).length })
    await this.expectAnswers(indexOf(store).reader(SPACE), queries)
    return log
  }

  /** Stores the effects as the first release does. */
  storeAsReleased(store, { commits, dead }, compacts = dead.length > 0) {
    const update = compacts ? this.whole() : seal(encodeDated(commits))
    return store.write(SPACE, Number.MAX_SAFE_INTEGER, () => ({ update, compacts, erases: compacts }))
  }

  historyOf(thread) {
    return this.ledger.allRecords().filter((record) => isHistory(record) && record.topic === thread)
  }
}

export const storeEffects = (store, effects) => indexOf(store).write(SPACE, Number.MAX_SAFE_INTEGER, () => effects)
