import { expect, test } from 'vitest'
import { seeded } from '../../../test/support/random.js'
import { rangesOf, refusalFields } from '../format/commits.js'
import { elide, mayElide } from '../format/elision.js'
import { frontierOf } from '../format/ids.js'
import { SYSTEM_TYPES } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import { encodeDated } from '../format/update-encoder.js'
import { bucketOf, markerFor } from './erase-markers.js'
import { Ledger } from './ledger.js'
import { SharedLedger } from './shared-ledger.js'
import { Writer } from './writer.js'

const NAMES = ['a', 'b', 'c']
const SUBJECTS = NAMES.flatMap((name) => [subjects.key(name, ''), subjects.thread(name), subjects.message(name)])
const report = (error) => {
  throw error
}
const idsOf = (records) => records.map(({ id }) => id)
const sorted = (items) => [...items].map((item) => JSON.stringify(item)).sort()
const clocksIn = (ranges) => ranges.flatMap(([w, from, length]) => Array.from({ length }, (_, n) => `${w}.${from + n}`))

/** All that can be read from a ledger, with the sizes that it had at earlier times. */
function readingOf(ledger, sizes) {
  const vector = ledger.vector()
  const lists = (groups) => sorted([...groups].map(([name, list]) => [name, idsOf(list)]))
  return {
    vector: sorted(vector),
    clocks: sorted(
      [...vector]
        .flatMap(([writer]) => ledger.pieces([writer, 0, Infinity]))
        .flatMap(({ writer, clock, size, records, elided }) =>
          clocksIn([[writer, clock, size]]).map((id) => [id, records[0]?.body ?? !!elided]),
        ),
    ),
    records: sorted(ledger.allRecords().map(({ id }) => [id, ledger.get(id).evidence, ledger.get(id).gone])),
    tombstones: [ledger.tombstones, sorted(clocksIn(ledger.deleted(vector)))],
    elided: sorted(clocksIn(ledger.elidedIn())),
    lists: [lists(ledger.keys('')), ...['message', 'erase', 'quote', 'refusal'].map((t) => lists(ledger.topics(t)))],
    subjects: SUBJECTS.map((one) => [idsOf(ledger.inBuckets([bucketOf(one)])), idsOf(ledger.erasuresAbout([one]))]),
    views: sizes.map((size) => ({
      later: idsOf(ledger.arrivedSince(size)),
      seen: idsOf(ledger.allRecords().filter(({ arrival }) => arrival < size)).sort(),
      vector: sorted(ledger.vector(size)),
      floor: idsOf(ledger.arrivedSince(ledger.sizeWithin(ledger.vector(size)))),
    })),
  }
}

function eventsOf(ledger) {
  const events = []
  ledger.subscribe(({ commits, removed }) => {
    for (const { id } of commits.flatMap(({ records }) => records)) events.push(`+${id}`)
    for (const { id, gone } of removed) events.push(`-${id} ${gone}`)
  })
  return events
}

function fieldsFor(random, ledger) {
  const name = random.pick(NAMES)
  const saw = ledger.records('erase').length ? frontierOf(ledger.records('erase')) : undefined
  const claim = { t: 'claim', k: name, op: 'set', src: 2, v: random.int(99), saw }
  const message = { t: 'message', topic: name, v: random.int(99), about: [subjects.thread(name)], saw }
  const quote = { t: 'quote', v: 'words', about: [subjects.message(name)], saw }
  const ev = { messages: [name] }
  const erased = random.chance(0.1) ? subjects.everything : random.pick(SUBJECTS)
  const some = ledger
    .allRecords()
    .filter(({ type }) => !SYSTEM_TYPES.has(type) && type !== 'quote' && random.chance(0.2))
  return random.pick([
    [claim],
    [claim],
    [message],
    [message, claim],
    [{ ...claim, ev }, quote],
    [{ t: 'erase', v: markerFor([erased], `salt${random.int(999)}`) }],
    [{ t: 'prune', v: { ranges: rangesOf(some) } }],
  ])
}

function run(seed) {
  const random = seeded(seed)
  const [server, shared] = [new Ledger(report), new SharedLedger(report)]
  const [serverWriter, device] = [new Writer({}, random), new Writer({}, random)]
  shared.mayElide = true
  const actors = []

  function join() {
    const [overlay, copy] = [shared.overlay(report), new Ledger(report)]
    copy.mayElide = true
    const arrived = shared.clocksSince(0).flatMap((range) => shared.pieces(range))
    for (const piece of arrived) copy.merge([encodeDated([piece])])
    const events = [eventsOf(overlay), eventsOf(copy)]
    actors.push({ overlay, copy, events, writer: new Writer({}, random), unsent: [], sizes: [[0], [0]] })
  }
  function tell(commits) {
    const update = encodeDated(commits)
    for (const ledger of [shared, ...actors.map(({ copy }) => copy)]) ledger.merge([update])
  }
  function write({ overlay, copy, writer, unsent }) {
    const commits = writer.write(overlay, 1, fieldsFor(random, overlay))
    copy.merge([encodeDated(commits)])
    overlay.add(commits)
    unsent.push(...commits)
  }
  function send({ overlay, copy, unsent }) {
    const before = server.vector()
    let isRefused = false
    for (const commit of unsent.splice(0, 1 + random.int(3))) {
      if (commit.clock && random.chance(0.25)) {
        server.add([{ ...commit, records: [] }, ...serverWriter.write(server, 1, [refusalFields(commit, 'no', 'No.')])])
        isRefused = true
      } else server.merge([encodeDated([commit])])
    }
    tell(server.since(before))
    if (!isRefused) return
    overlay.takeBack()
    copy.revive(shared.encodeAll(), undefined, true)
  }
  function writeElsewhere() {
    const { commits } = server.add(device.write(server, 1, fieldsFor(random, server)))
    tell(random.chance(0.5) ? commits : commits.map((commit) => elide(commit)))
  }
  function unload() {
    const ids = idsOf(shared.allRecords().filter((record) => mayElide(record) && random.chance(0.5)))
    for (const ledger of [shared, ...actors.map(({ copy }) => copy)])
      ledger.unload(ids.flatMap((id) => ledger.get(id) ?? []))
  }
  const load = () => tell(shared.elidedIn().flatMap((range) => server.pieces(range)))

  join()
  for (let step = 0; step < 40; step++) {
    random.pick([write, write, write, send, send, writeElsewhere, unload, load])(random.pick(actors))
    if (actors.length < 3 && random.chance(0.1)) join()
    for (const { overlay, copy, events, sizes } of actors) {
      const where = `seed ${seed}, step ${step}`
      const [read, wanted] = [readingOf(overlay, sizes[0]), readingOf(copy, sizes[1])]
      // Comparing the texts first is much quicker.
      if (JSON.stringify(read) !== JSON.stringify(wanted)) expect(read, where).toEqual(wanted)
      expect(events[0].splice(0).sort(), where).toEqual(events[1].splice(0).sort())
      if (random.chance(0.1)) for (const [side, { size }] of [overlay, copy].entries()) sizes[side].push(size)
    }
    const isSpoilt = ({ gone, quote }) => gone || (quote?.gone && server.get(quote.id))
    expect(shared.allRecords().filter(isSpoilt)).toEqual([])
    expect(sorted(shared.vector())).toEqual(sorted(server.vector()))
  }
}

test('an overlay reads like a private copy of its base, and changes nothing in it', () => {
  for (let seed = 0; seed < 15; seed++) run(seed)
})
