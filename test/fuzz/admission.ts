import assert from 'node:assert/strict'
import { encodeDated, encodeUpdate, Ledger, SYSTEM_TYPES, unseal, writerIdOf } from '../../packages/core/index.js'
import { decodeMessage, encodeMessage } from '../../packages/protocol/index.js'
import { Hub, memoryStore } from '../../packages/server/index.js'
import { faultyStore } from '../server/faulty-store.js'
import { damage, twist } from './mutations.js'
import { memoryOver, schema, scribe } from './scribe.js'

const GRANTS = [
  {},
  { readOnly: true },
  { maxSource: 'inferred', erase: true },
  { writeKeys: ['pref.*'], erase: true },
  { writeKeys: ['pref.*', 'steps', 'todos'], maxSource: 'observed' },
]
const clock = { now: () => 1, after: () => () => {} }
const settle = () => new Promise(setImmediate)
const bodiesOf = (ledger) =>
  ledger
    .allRecords()
    .map(({ id, body }) => `${id} ${body}`)
    .sort()

/** A client that applies all that it is sent, as it comes. */
function connect(hub, grant) {
  const client = { ledger: new Ledger(assert.ifError), heard: [], closed: undefined }
  const socket = {
    send: (bytes) => client.heard.push(bytes),
    close: (code) => Object.assign(client, { closed: code }),
  }
  const listener = hub.connect(socket, { space: 'u1', token: JSON.stringify(grant) })
  listener.receive(encodeMessage({ type: 'hello', hello: { protocol: 1, document: 'main' } }))
  listener.receive(encodeMessage({ type: 'request', vector: new Map() }))
  return Object.assign(client, {
    send: (bytes) => listener.receive(bytes),
    leave: () => listener.closed(),
    take: () => client.heard.splice(0).map(decodeMessage),
  })
}

/** Written apart from the server's own checks: what no stored record of the agent's may be. */
function checkRecord(record, grant) {
  const { type, key, topic, rank, value, writer } = record
  if (type === 'writer') return assert.equal(writerIdOf(value.actor, value.nonce), writer)
  assert.ok(record.actor !== 'user', 'a record was forged')
  if (record.actor !== 'agent') return assert.ok(record.actor === 'factweave:server', 'a record has no actor')
  assert.ok(!grant.readOnly && type !== 'refusal' && type !== 'binding', `a ${type} was stored`)
  if (SYSTEM_TYPES.has(type)) return assert.ok(grant.erase, 'a deletion was stored')
  if (type === 'guard' || type === 'quote') return
  assert.ok(rank <= { inferred: 0, observed: 1, stated: 2 }[grant.maxSource ?? 'stated'], 'the source is too high')
  if (grant.writeKeys) assert.ok(type === 'claim' && !topic && key !== 'city', 'the key is not allowed')
  else if (grant.maxSource) assert.ok(type === 'claim' || type === 'note', `a ${type} was stored`)
}

/** Sends spoilt uploads to a real server under one grant, and after each compares the store with what clients were told. */
export async function fuzzAdmission(random, cases, count) {
  const store = faultyStore(memoryStore({ random }))
  const auth = { authenticate: ({ token }) => ({ spaces: ['u1'], ...JSON.parse(token) }) }
  const hub = new Hub({ store, auth, schema, clock, random })
  const errors = []
  hub.observe(({ error }) => error && !store.faults.write && errors.push(error))
  const grant = { actor: 'agent', ...random.pick(GRANTS) }

  const user = scribe(random, 'user')
  const { id: statement } = user.memory.set('city', 'Lisbon')
  const [[writer, next]] = user.ledger.vector()
  let reader = connect(hub, { actor: 'user' })
  reader.send(encodeMessage({ type: 'update', update: user.ledger.encodeAll() }))
  reader.ledger.merge([user.ledger.encodeAll()])
  await settle()

  let agent
  let stored = user.ledger
  for (let index = 0; index < cases; index++) {
    if (!agent || [...agent.ledger.vector()].some(([id, clock]) => stored.clockOf(id) !== clock))
      agent = scribe(random, random.chance(0.8) ? 'agent' : undefined, random.pick(['inferred', 'inferred', 'stated']))
    for (let writes = 1 + random.int(3); writes > 0; writes--) agent.write()
    const commits = agent.ledger.since(stored.vector())
    const frame = (update) => encodeMessage({ type: 'update', update })
    const message = random.pick([
      () => frame(encodeUpdate(commits)),
      () => frame(twist(random, commits, { writer, clock: next })),
      () => frame(twist(random, commits, { writer, clock: next })),
      () => frame(damage(random, encodeUpdate(commits))),
      () => damage(random, frame(encodeUpdate(commits))),
    ])()

    const sender = connect(hub, grant)
    await settle()
    const before = await store.read('u1', 0)
    const fault = random.chance(0.05) ? random.pick(['before', 'lost', 'landed']) : undefined
    store.faults.write = fault
    sender.send(message)
    await settle()
    store.faults.write = undefined
    sender.leave()
    if (reader.closed) reader = connect(hub, { actor: 'user' })
    reader.send(encodeMessage({ type: 'ping', id: 1 }))
    await settle()

    const log = await store.read('u1', 0)
    const ack = sender.take().find(({ type }) => type === 'ack')
    if (log.seq > before.seq) {
      assert.ok(ack || fault === 'landed', 'an upload that was not acknowledged changed the store')
      stored = new Ledger(assert.ifError)
      stored.merge(log.updates.map(unseal))
      assert.deepEqual(stored.encodeAll(), encodeDated(stored.since()), 'part of a commit was stored')
      for (const record of stored.store.allRecords()) if (record.id !== statement) checkRecord(record, grant)
      assert.ok(stored.store.get(statement), "the user's statement was destroyed")
      assert.equal(stored.clockOf(writer), next, "the user's writer was extended")
      memoryOver(stored).entries()
    }
    assert.ok(
      !ack || (!fault && ack.seq === log.seq && stored.holds(ack.vector)),
      'what was not stored was acknowledged',
    )
    for (const { update } of reader.take()) if (update) reader.ledger.merge([update])
    assert.deepEqual(bodiesOf(reader.ledger), bodiesOf(stored), 'a reader differs from the store')
    assert.deepEqual(errors, [])
    count(
      ack
        ? log.seq > before.seq
          ? 'stored or refused'
          : 'left out'
        : sender.closed
          ? `closed with ${sender.closed}`
          : 'no upload',
    )
  }
  await hub.close()
}
