import { expect, test } from 'vitest'
import * as Y from 'yjs'
import { z } from 'zod'
import {
  counter,
  defineSchema,
  fact,
  list,
  max,
  min,
  prunableClaims,
  replicaOf,
  set,
  stagePrune,
} from '../../packages/core/index.js'
import { exchange, localMemory } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { expectedValue, hasConflict, survivors, write } from './reference-model.js'

// Each key is named for its rule.
const schema = defineSchema({
  source: fact(z.number()),
  latest: fact(z.number(), { merge: 'latest' }),
  manual: fact(z.number(), { merge: 'manual' }),
  set: set(z.number()),
  counter: counter(),
  list: list(z.number()),
  max: max(),
  min: min(),
})
const KEYS = Object.keys(schema.keys)
const WRITES = { set: 'add', counter: 'increment', list: 'append' }
const TIMES = [0, 1020, 1050, 1080, 9000]
const SEEDS = Number(process.env.MODEL_SEEDS ?? 300)

function createWorld(seed) {
  const random = seeded(seed)
  // An idempotency key lasts only until its claim is pruned, so a run has one or the other.
  const world = { random, time: 1000, events: [], mail: [], pins: [], prunes: seed % 2 === 0, devices: [] }
  world.keys = random.shuffle(KEYS).slice(0, 3)
  world.devices = [0, -15, 5000].map((skew) => {
    const now = () => world.time + skew
    const memory = localMemory(schema, { now, random })
    return { memory, now, ledger: replicaOf(memory).ledger, versions: [memory.pin().version] }
  })
  return world
}

const knownTo = (world, device) => world.events.filter((event) => device.ledger.has(event.id))

/** False while a device holds a tombstone or a prune ahead of the records that account for it. */
function isSettled(world, device) {
  const known = knownTo(world, device)
  const prunes = known.filter((event) => event.op === 'prune')
  const pruned = prunes.flatMap((prune) => prune.ids)
  return (
    prunes.every((prune) => device.ledger.holds(prune.vector)) &&
    survivors(known).every(({ id }) => device.ledger.get(id) || pruned.includes(id))
  )
}

function expectModel(view, known) {
  for (const key of KEYS) expect(view.get(key), key).toEqual(expectedValue(known, key, key, view.asOf))
  expect(view.conflicts().length > 0).toBe(hasConflict(known, 'manual', view.asOf))
}

function writeClaim(world, device) {
  const { random } = world
  const key = random.pick(world.keys)
  const op = random.chance(0.25) ? (key === 'set' ? 'remove' : 'retract') : (WRITES[key] ?? 'set')
  const value = op === 'retract' ? undefined : random.int(4)
  const pin = random.chance(0.3) && world.pins.findLast((one) => one.device === device && !one.view.lostRecords)
  const options = {
    source: random.pick(['stated', 'stated', 'observed', 'inferred']),
    confidence: random.pick([1, 0.5]),
    saidAt: random.chance(0.4) ? world.time - random.int(3) * 10 : undefined,
    validFrom: random.chance(0.12) ? random.pick([1010, 1040]) : undefined,
    validTo: random.chance(0.12) ? random.pick([1060, 2000]) : undefined,
    idempotencyKey:
      !world.prunes && ['source', 'counter', 'list'].includes(key) && random.chance(0.3)
        ? `call-${random.int(3)}`
        : undefined,
    basedOn: pin ? pin.view : undefined,
  }
  const known = knownTo(world, device)
  const before = device.memory.get(key)
  const { id } = op === 'retract' ? device.memory.retract(key, options) : device.memory[op](key, value, options)
  if (world.events.some((event) => event.id === id)) {
    const isRetry = known.some((event) => event.key === key && event.once && event.once === options.idempotencyKey)
    const isEcho =
      options.source === 'inferred' && (key === 'set' ? before.includes(value) === (op === 'add') : before === value)
    expect(isRetry || isEcho, 'only a retry or an echoing guess may go unrecorded').toBe(true)
    return
  }
  const {
    source,
    confidence,
    saidAt,
    validFrom: from = -Infinity,
    validTo: to = Infinity,
    idempotencyKey: once,
  } = options
  const recordedAt = device.now()
  const times = { recordedAt, saidAt: saidAt ?? recordedAt, dated: saidAt !== undefined, from, to }
  world.events.push(
    write({ id, key, rule: key, op, value, source, confidence, once, ...times }, pin ? pin.known : known),
  )
}

function eraseSome(world, device) {
  const key = world.random.pick(world.keys)
  const member = ['set', 'list'].includes(key) && world.random.chance(0.6) ? world.random.int(4) : undefined
  world.events.push({
    id: device.memory.erase(key, member === undefined ? undefined : { member }).id,
    op: 'erase',
    key,
    member,
  })
}

function pruneAll(world, device) {
  const replica = replicaOf(device.memory)
  const claims = prunableClaims(replica.pin(), Infinity)
  if (!world.prunes || !claims.length) return
  const vector = device.ledger.vector()
  const { id } = replica.commit((draft) => stagePrune(draft, claims))
  world.events.push({ id, op: 'prune', ids: claims.map((claim) => claim.id), vector })
}

function step(world) {
  const { random, devices, mail } = world
  const device = random.pick(devices)
  const roll = random()
  world.time += random.int(3)
  if (roll < 0.2) {
    // Sending only a recent part leaves gaps. A device that is never picked is cut off.
    mail.push({ to: random.pick(devices), changes: device.memory.changes(random.pick(device.versions)) })
    device.versions.push(device.memory.pin().version)
  } else if (roll < 0.45 && mail.length) {
    const { to, changes } = random.pick(mail)
    to.memory.merge(changes)
  } else if (!isSettled(world, device)) return
  else if (roll < 0.52) {
    const view = device.memory.pin({ asOf: random.pick(TIMES) })
    world.pins.push({ device, view, known: knownTo(world, device) })
    expectModel(view, knownTo(world, device))
  } else if (roll < 0.54) eraseSome(world, device)
  else if (roll < 0.6) pruneAll(world, device)
  else {
    writeClaim(world, device)
    expectModel(device.memory.pin(), knownTo(world, device))
  }
}

async function run(seed) {
  const world = createWorld(seed)
  for (let count = 0; count < 90; count++) step(world)
  const memories = world.devices.map(({ memory }) => memory)
  exchange(...memories)
  for (const { to, changes } of world.mail) to.memory.merge(changes)
  const late = localMemory(schema)
  for (const { changes } of world.random.shuffle(world.mail)) late.merge(changes)
  late.merge(memories[0].changes())

  const ids = (memory) =>
    replicaOf(memory)
      .ledger.allRecords()
      .map(({ id }) => id)
      .sort()
  for (const memory of [...memories, late]) {
    for (const asOf of TIMES) expectModel(memory.pin({ asOf }), world.events)
    expect(ids(memory)).toEqual(ids(late))
    expect(memory.errors).toEqual([])
  }
  for (const { view, known } of world.pins) {
    const reopened = await late.at(view.version)
    expect(reopened.entries()).toEqual(view.entries())
    expect(reopened.lostRecords).toBe(view.lostRecords)
    if (!view.lostRecords) expectModel(view, known)
  }
  const doc = new Y.Doc()
  Y.applyUpdate(doc, late.changes())
  expect([...doc.getMap('r').keys()].sort()).toEqual(ids(late))
  return world.events
}

test(`replicas converge and agree with the reference model over ${SEEDS} seeds`, { timeout: SEEDS * 500 }, async () => {
  const ops = new Set()
  for (let seed = 1; seed <= SEEDS; seed++) {
    const events = await run(seed).catch((error) => {
      error.message = `Seed ${seed}: ${error.message}`
      throw error
    })
    for (const { op } of events) ops.add(op)
  }
  expect([...ops].sort()).toEqual(['add', 'append', 'erase', 'increment', 'prune', 'remove', 'retract', 'set'])
})
