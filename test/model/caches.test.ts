// What the core keeps to save work must agree with working it out from the records, whatever happens to those.
import { deepStrictEqual, ok, strictEqual } from 'node:assert/strict'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { subjectsOf } from '../../packages/core/format/subjects.js'
import * as core from '../../packages/core/index.js'
import { reachOf } from '../../packages/core/ledger/erase-reach.js'
import { ANY_TIME } from '../../packages/core/schema/key-state.js'
import { localMemory } from '../support/local-memory.js'
import { seeded } from '../support/random.js'

const { KeyState, replicaOf, subjects } = core
const schema = core.defineSchema({
  source: core.fact(z.number()),
  manual: core.fact(z.number(), { merge: 'manual' }),
  set: core.set(z.number()),
  counter: core.counter(),
  list: core.list(z.number()),
  max: core.max(),
  text: core.text(),
})
const WRITES = { set: 'add', counter: 'increment', list: 'append' }
const SEEDS = Number(process.env.MODEL_SEEDS ?? 50)
const ABANDONED = new Error('The commit was abandoned.')

const ids = (records) => records.map(({ id }) => id)
const byId = (records) => ids(records).sort()

function createWorld(seed) {
  const random = seeded(seed)
  const keys = random.shuffle(Object.keys(schema.keys)).slice(0, 2)
  // Windows and repeats make states start over, so most runs go without one or the other.
  const [windows, tokens] = [random.pick([0, 0, 0.1]), random.pick([0, 10, 1000])]
  const world = { random, keys, windows, tokens, time: 1000, devices: [] }
  world.devices = [0, 1].map(() => {
    const memory = localMemory(schema, { now: () => world.time, random })
    return { memory, replica: replicaOf(memory), ledger: replicaOf(memory).ledger, views: [memory.pin()], backups: [] }
  })
  return world
}

function write({ random, windows, tokens, time }, draft, key) {
  const isTimed = key !== 'text' && random.chance(windows)
  const options = {
    source: random.pick(['stated', 'stated', 'observed', 'inferred']),
    saidAt: random.chance(0.2) ? time - random.int(20) : undefined,
    validFrom: isTimed ? time - 10 + random.int(20) : undefined,
    validTo: isTimed ? time + 10 + random.int(20) : undefined,
    idempotencyKey: tokens && random.chance(0.3) ? `call-${random.int(tokens)}` : undefined,
    evidence: random.chance(0.1) ? { messages: [`m${random.int(3)}`], quote: 'words' } : undefined,
    about: random.chance(0.05) ? [subjects.derived(random.pick(Object.keys(schema.keys)))] : undefined,
  }
  const value = key === 'text' ? `line ${random.int(3)}\nline ${random.int(3)}` : random.int(4)
  if (random.chance(0.1)) draft.retract(key, options)
  else if (key === 'set' && random.chance(0.3)) draft.remove(key, value, options)
  else draft[WRITES[key] ?? 'set'](key, value, options)
}

function contentsOf(state) {
  const { value, hasGuess, span, claims, heads, members = [] } = state
  const cells = [...members].map(([member, cell]) => [member, ids(cell)])
  const repeats = claims.map((claim) => state.firstTry(claim)?.id)
  return { value, hasGuess, span, claims: ids(claims), heads: ids(heads), cells, repeats }
}

function checkState(state, key, claims, asOf) {
  const plain = new KeyState(schema.keys[key], claims, asOf)
  deepStrictEqual(contentsOf(state ?? new KeyState(schema.keys[key], [], asOf)), contentsOf(plain))
}

const seenBy = (view, key) => view.replica.claims(key).filter((claim) => view.sees(claim))

function checkDraft(draft, key) {
  const staged = draft.staging.records.filter((record) => record.key === key)
  const read = seenBy(draft.basis, key)
  checkState(draft.state(key), key, [...read, ...staged], draft.basis.asOf)
  if (staged.length) return
  const timeless = new KeyState(schema.keys[key], read, ANY_TIME)
  for (const member of ['', '1']) deepStrictEqual(ids(draft.heads(key, member)), ids(timeless.cell(member)))
}

/** A recent view of either device, or one by time. Another's is a vector here, and no prefix of this ledger. */
function someView({ random, devices, time }, { replica, ledger }) {
  if (random.chance(0.05)) return replica.pin({ knownAt: time - random.int(10) })
  const view = random.pick(random.pick(devices).views.slice(-4))
  return ledger.holds(view.vector) ? replica.reopen(view) : undefined
}

function commit(world, device) {
  const { random } = world
  const basedOn = random.chance(0.6) ? someView(world, device) : undefined
  const run = (draft) => {
    for (let count = 1 + random.int(3); count > 0; count--) {
      const key = random.pick(world.keys)
      if (random.chance(0.5)) checkDraft(draft, key)
      write(world, draft, key)
      if (random.chance(0.7)) checkDraft(draft, key)
    }
    if (random.chance(0.05)) draft.record('remark', 1, { about: [subjects.everything] })
    if (random.chance(0.15)) throw ABANDONED
  }
  try {
    device.replica.commit(run, { basedOn })
  } catch (error) {
    if (error !== ABANDONED) throw error
  }
}

function plainReach(ledger, erased) {
  const all = new Set(erased)
  const isHit = (subject) => all.has(subject) || subject === subjects.everything
  const erasable = ledger.allRecords().filter(({ type }) => !core.SYSTEM_TYPES.has(type))
  for (;;) {
    const { size } = all
    const records = erasable.filter((record) => subjectsOf(record).some(isHit))
    for (const { type, key } of records) if (type === 'claim') all.add(subjects.derived(key))
    if (all.size === size) return { subjects: [...all].sort(), records: byId(records) }
  }
}

function erase({ random, keys }, { replica, ledger }) {
  const [key, message] = [random.pick(keys), `m${random.int(3)}`]
  const named = [subjects.key(key), subjects.member(key, 1), subjects.message(message), subjects.citing(message)]
  const erased = [random.pick(named)]
  const reach = reachOf(ledger, erased)
  deepStrictEqual({ subjects: reach.subjects.sort(), records: byId(reach.records) }, plainReach(ledger, erased))
  if (random.chance(0.3)) replica.commit((draft) => draft.erase(random.chance(0.1) ? [subjects.everything] : erased))
}

/** Refuses a recent commit, often an erasure or a prune, and fetches back what that had removed. */
function refuse({ random }, { ledger, backups }) {
  const commits = ledger.since().filter(({ clock, records }) => clock && records.length)
  const orders = commits.filter(({ records }) => ['erase', 'prune'].includes(records[0].type))
  const refused = random.pick(orders.length && random.chance(0.7) ? orders : commits)
  if (!refused) return
  ledger.add(new core.Writer({ actor: 'server' }, random).write(ledger, 1, [core.refusalFields(refused, 'no', 'No.')]))
  for (const backup of backups.slice(-2)) ledger.revive(backup)
}

function checkReads(world, device) {
  const { replica, ledger } = device
  const view = someView(world, device) ?? replica.pin()
  for (const key of world.keys) {
    checkState(replica.pin().state(key), key, replica.claims(key), world.time)
    checkState(view.state(key), key, seenBy(view, key), view.asOf)
    deepStrictEqual(view.get(key), view.state(key)?.value ?? schema.keys[key].rule.empty)
  }
  const isWithin = (size) => [...ledger.vector(size)].every(([writer, end]) => end <= (view.vector.get(writer) ?? 0))
  const size = ledger.sizeWithin(view.vector)
  ok(isWithin(size) && (size === ledger.size || !isWithin(size + 1)))
}

function step(world) {
  const { random, devices } = world
  const [device, other] = random.shuffle(devices)
  const { memory, replica, ledger } = device
  const [roll, revision] = [random(), ledger.revision]
  world.time += random.int(3)
  if (roll < 0.15) memory.merge(other.memory.changes())
  else if (roll < 0.3) device.views.push(memory.pin())
  else if (roll < 0.35) device.backups.push(ledger.encodeAll())
  else if (roll < 0.42) erase(world, device)
  else if (roll < 0.43) replica.commit((draft) => core.stagePrune(draft, core.prunableClaims(replica.pin(), Infinity)))
  else if (roll < 0.45) refuse(world, device)
  else commit(world, device)
  checkReads(world, device)
  if (roll < 0.45 || revision !== ledger.revision) strictEqual(ledger.allRecords().find(ledger.isErased), undefined)
}

test(`kept states and indexes agree with the plain computation over ${SEEDS} seeds`, { timeout: SEEDS * 2000 }, () => {
  const changes = new Set()
  for (let seed = 1; seed <= SEEDS; seed++) {
    const world = createWorld(seed)
    for (const { ledger } of world.devices) {
      ledger.subscribe(({ removed, revived }) => {
        for (const { gone } of removed) changes.add(gone)
        if (revived.length) changes.add('revived')
      })
    }
    try {
      for (let count = 0; count < 120; count++) step(world)
    } catch (cause) {
      throw new Error(`Seed ${seed} failed.`, { cause })
    }
    expect(world.devices.flatMap(({ memory }) => memory.errors)).toEqual([])
  }
  expect([...changes].sort()).toEqual(['erased', 'pruned', 'refused', 'revived'])
})
