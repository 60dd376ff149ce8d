import { erase } from 'factweave'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import {
  encodeDated,
  idOf,
  Ledger,
  offsetOf,
  rangesOf,
  SERVER_ACTOR,
  subjects,
  unseal,
} from '../../packages/core/index.js'
import { markerFor } from '../../packages/core/ledger/erase-markers.js'
import { Lacks, watched } from '../../packages/server/admission/lacks.js'
import { memoryStore } from '../../packages/server/index.js'
import { author } from '../server/devices.js'
import { faultyStore } from '../server/faulty-store.js'
import { plainAuth, virtualHub } from '../server/virtual-hub.js'
import { withCode } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'

const SEEDS = Number(process.env.SEEDS ?? 15)
const THREADS = ['a', 'b']
const IDS = ['1', '2', '3', '4', 'a-long-id-0001', 'a-long-id-0002', 'a-long-id-0003']
const KEYS = ['pref.p', 'pref.q']

async function storedIn(store) {
  const ledger = new Ledger(() => {})
  const updates = (await store.read('u1', 0)).updates.map(unseal)
  ledger.merge(updates)
  return { ledger, text: Buffer.concat(updates).toString() }
}

/** What the server itself writes has ids by chance, so that is compared without them. */
function contentOf(ledger, known) {
  const describe = ({ id, writer, type, topic, key, value, fields }) =>
    known.has(writer)
      ? id
      : JSON.stringify([type, topic, key, fields.was, fields.about, type === 'prune' ? value : value?.id])
  return ledger.allRecords().map(describe).sort()
}

function act(memory, random, now, text) {
  const { ledger } = memory
  const [thread, id, key] = [random.pick(THREADS), random.pick(IDS), random.pick(KEYS)]
  const forge = (...records) => ledger.add(memory.writer.write(ledger, now, records))
  const append = (role, options?) => {
    const isTaken = ledger.records('message', thread).some(({ value }) => value.id === id)
    const about = random.chance(0.15) && role !== 'user' ? [subjects.derived(key)] : undefined
    openThread(memory, thread).append({ id: isTaken ? text : id, role, content: text, about }, options)
  }
  const ofThread = () => ['message', 'summary', 'journal', 'thread'].flatMap((type) => ledger.records(type, thread))
  const citingFacts = random.chance(0.5)
  const writes = [
    () => append('user'),
    () => append('user', { facts: (facts) => facts.set(key, text) }),
    () => append('user', { evidence: { quote: text } }),
    () => append('assistant'),
    () => append('assistant'),
    () => openThread(memory, thread).setInfo({ title: text }),
    () => memory.set(key, text, { evidence: { messages: [id], quote: text } }),
    () => memory.retract(key),
    () => forge({ t: 'claim', k: key, op: 'set', v: text, src: 2, ev: { messages: [id] } }),
    () => forge({ t: 'journal', topic: thread, v: text, about: [subjects.derived(key)] }),
    () => forge({ t: 'summary', topic: 'c', v: text, about: [subjects.message(id)] }),
    () => forge({ t: 'claim', k: key, op: 'set', v: text, src: 2, about: [subjects.thread(thread)] }),
  ]
  const deletions = [
    () => erase(memory, { key }, { citedMessages: citingFacts }),
    () => erase(memory, { thread }, { citingFacts }),
    () => erase(memory, { thread, message: id }, { citingFacts }),
    () => erase(memory, { space: 'test' }),
    () => forge({ t: 'erase', v: markerFor([random.pick([subjects.thread(thread), subjects.key(key)])], text) }),
    () => forge({ t: 'prune', v: { ranges: rangesOf(ofThread()) } }),
    () => forge({ t: 'prune', v: { ranges: rangesOf(ofThread().slice(-1)), erases: true } }),
  ]
  random.pick(random.chance(0.17) ? deletions : writes)()
}

test('an upload is decided from the index just as from a whole ledger', { timeout: 600_000 }, async () => {
  const issued = new Set()
  for (let seed = 1; seed <= SEEDS; seed++) {
    const [random, clock] = [seeded(seed), virtualTime()]
    const whole = virtualHub({ clock, random, store: faultyStore(memoryStore(clock), { hasIndex: false }) })
    const devices = ['ann', 'bo', 'cy'].map((actor) => author(actor, { now: clock.now, random }))
    for (let step = 0; step < 70; step++) {
      const device = random.pick(devices)
      await clock.advance(2000)
      act(device, random, clock.now(), `said-${step}-of-${seed}`)
      if (!random.chance(0.35)) continue
      const before = (await storedIn(whole.store)).ledger.vector()
      const commits = device.ledger.since(before)
      for (const record of commits.flatMap(({ records }) => records)) record.offset = offsetOf(0, 0, 0)
      const store = memoryStore(clock)
      await store.restore([{ space: 'u1', ...(await whole.store.read('u1', 0)) }])
      const indexed = virtualHub({ clock, store })
      // So that records arrive in the same order in both.
      for (const room of whole.hub.rooms.all()) room.unload()
      for (const { dial } of [whole, indexed]) {
        const end = dial()
        end.send({ type: 'hello', hello: { protocol: 1, document: 'main' } })
        expect(await end.upload(encodeDated(commits)), `seed ${seed}`).toMatchObject({ type: 'ack' })
        end.listener.closed()
      }
      const [expected, got] = [await storedIn(whole.store), await storedIn(store)]
      await indexed.hub.close()
      const known = new Set([...before.keys(), ...commits.map(({ writer }) => writer)])
      for (const { writer } of expected.ledger.records('writer').filter(({ actor }) => actor === SERVER_ACTOR))
        known.delete(writer)
      const compared = ({ ledger, text }) => ({
        records: contentOf(ledger, known).filter((line) => !line.startsWith('["writer"')),
        words: [...new Set(text.match(/said-\d+/g))].sort(),
      })
      expect(compared(got), `seed ${seed}, step ${step}`).toEqual(compared(expected))
      for (const { type, fields } of expected.ledger.allRecords()) if (fields.was || fields.v?.echoes) issued.add(type)
      if (random.chance(0.6)) device.ledger.merge([expected.ledger.encodeAll()])
    }
  }
  expect([...issued]).toEqual(expect.arrayContaining(['claim', 'message', 'prune', 'quote', 'thread']))
})

test.each([false, true])(
  "the rest of a long thread's erasure is planned without loading it (citing: %s)",
  async (citing) => {
    const user = author('user')
    const idAt = (index) => (index % 2 ? `${index}` : `a-long-id-of-${index}`)
    for (let index = 0; index < 160; index++)
      openThread(user, 'a').append({ id: idAt(index), role: 'user', content: 'Hi' })
    for (const index of [1, 2]) openThread(user, 'b').append({ id: idAt(index), role: 'user', content: 'Other' })
    for (const index of [3, 4])
      user.forge({ t: 'summary', topic: 'c', v: 'Echo', about: [subjects.message(idAt(index))] })
    for (const index of [5, 6])
      user.forge({ t: 'claim', k: `pref.${index}`, op: 'set', v: 'x', src: 2, ev: { messages: [idAt(index)] } })
    user.set('city', 'Porto', { evidence: { messages: [idAt(8)], quote: 'Hi' } })
    const history = user.take()
    user.forge({ t: 'erase', v: { ...markerFor([subjects.thread('a')], 'salt'), rest: citing ? { citing } : {} } })
    const erasure = user.take()
    const outcomes = []
    for (const hasIndex of [false, true]) {
      const { store, joined, eventsOf } = virtualHub({ store: faultyStore(memoryStore(), { hasIndex }) })
      const end = await joined()
      await end.upload(history)
      await end.upload(erasure)
      const { ledger } = await storedIn(store)
      const tags = (field) =>
        ledger
          .records('erase')
          .flatMap(({ value }) => value[field] ?? [])
          .map(String)
          .sort()
      const left = user.ledger.allRecords().filter(({ id }) => ledger.get(id))
      outcomes.push([tags('tags'), tags('names'), left.map(({ id }) => id)])
      expect(eventsOf('changed').at(-1).removed.length < 20).toBe(hasIndex)
    }
    expect(outcomes[1]).toEqual(outcomes[0])
    expect(outcomes[0][0].length + outcomes[0][1].length).toBeGreaterThan(160)
  },
)

async function withMessages() {
  const hub = virtualHub({ auth: plainAuth })
  const user = author('user')
  const { receipt } = openThread(user, 'a').append({ role: 'user', content: 'Hello' })
  await (await hub.joined(JSON.stringify({ actor: 'user' }))).upload(user.take())
  return { ...hub, message: user.ledger.get(receipt.id) }
}

test.each([
  [{ threads: false }, ['forbidden']],
  [{ threads: true }, []],
])('a limited grant with %o prunes a message that is not loaded: %o', async (rights, refusals) => {
  const { joined, eventsOf, message, store } = await withMessages()
  const agent = author('agent')
  agent.forge({ t: 'prune', v: { ranges: rangesOf([message]) } })
  const grant = { actor: 'agent', erase: true, writeKeys: ['city'], ...rights }
  await (await joined(JSON.stringify(grant))).upload(agent.take())
  expect(eventsOf('refused').map(({ code }) => code)).toEqual(refusals)
  expect((await storedIn(store)).text.includes('Hello')).toBe(refusals.length > 0)
})

test("a message that is only unloaded is not anyone's to write again", async () => {
  const { joined, eventsOf, message } = await withMessages()
  const agent = author('agent')
  agent.forge({ ...message.fields, c: undefined, was: [message.id], wasIn: [message.commit] })
  await (await joined(JSON.stringify({ actor: 'agent' }))).upload(agent.take())
  expect(eventsOf('refused')).toMatchObject([{ code: 'forbidden' }])
})

test('a decision that reads history which was not loaded for it fails', () => {
  const known = { lacksIn: () => true, subjects: new Set(), threads: new Set() }
  const ledger = watched(new Ledger(() => {}), known)
  const reads = [() => ledger.get(idOf(1, 1)), () => ledger.nearSubjects(['g:1']), () => ledger.records('message', 'a')]
  for (const read of reads) expect(read).toThrow(withCode('not_loaded'))
  expect(() => watched(ledger, known, new Lacks()).recordsOf('summary')).toThrow(withCode('not_loaded'))
})
