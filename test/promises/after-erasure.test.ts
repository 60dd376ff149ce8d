import { setTimeout as sleep } from 'node:timers/promises'
import { counter, defineSchema, erase, fact, handoff, history, list, revert, set, text } from 'factweave'
import { note, notes, pack } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { device as anyDevice, syncAll } from '../sync/devices.js'

const schema = defineSchema({
  city: fact(z.string()),
  'key.*': fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
  log: list(z.string()),
  bio: text(),
})
const YEAR = 365 * 86_400_000
const device = (options) => anyDevice({ schema, ...options })
const skewed = (ms) => () => Date.now() + ms
const eraseAll = (memory) => erase(memory, { space: 'u1' }).receipt
const said = (memory, id = 'chat') => openThread(memory, id).messages.map(({ content }) => content)

/** Far longer than the error of a measure over loopback, even on a busy machine. */
const later = () => sleep(300)

async function offline(options) {
  const memory = await device(options)
  await memory.sync()
  await memory.sync()
  memory.disconnect()
  return memory
}

async function reconnect(...memories) {
  for (const memory of memories) memory.connect()
  await syncAll(...memories)
}

describe.each([0, 10 * YEAR, -25 * YEAR])('with a clock that is off by %d ms', (skew) => {
  test('what a new device states after an erasure survives, with its provenance', async () => {
    const { url, token } = await startServer({ auth: true })
    const auth = await token({ erase: true })
    const old = await device({ url, auth })
    old.set('city', 'Lisbon')
    await eraseAll(old).synced()
    await later()

    const fresh = await device({ url, auth, session: 'new phone', now: skewed(skew), storage: memoryDisk().storage() })
    const receipt = fresh.set('city', 'Ghent', { confidence: 0.9, step: 3 })
    const { id, commit, ...provenance } = fresh.explain('city').winner
    await receipt.synced()
    await old.sync()
    for (const memory of [fresh, old]) {
      expect(memory.explain('city')).toMatchObject({ value: 'Ghent', winner: provenance, beaten: [] })
      expect((await pack(memory, { after: receipt })).text).toContain('Ghent')
      expect(memory.errors).toEqual([])
    }
  })

  test('what was said before it stays dead, and its writer is told', async () => {
    const { url } = await startServer()
    const disk = memoryDisk()
    const phone = await offline({ url, now: skewed(skew), storage: disk.storage() })
    const before = phone.set('city', 'Atlantis')
    await later()
    const laptop = await device({ url })
    await eraseAll(laptop).synced()
    await later()
    const after = phone.set('key.pet', 'cat')
    await reconnect(phone, laptop)

    await expect(before.synced()).rejects.toThrow(withCode('erased'))
    await expect(pack(phone, { after: before })).rejects.toThrow(withCode('erased'))
    await after.synced()
    for (const memory of [phone, laptop]) expect(memory.entries()).toEqual([['key.pet', 'cat']])
    expect(phone.errors).toEqual([withCode('erased', /1 commit/)])
    await expect.poll(disk.text).not.toContain('Atlantis')
  })

  test('an erasure that arrives late takes only what came before it', async () => {
    const started = await startServer({ auth: true })
    const options = { url: started.url, auth: await started.token({ erase: true }) }
    const tablet = await offline({ ...options, now: skewed(-skew) })
    const phone = await device({ ...options, now: skewed(skew) })
    await phone.set('city', 'Atlantis').synced()
    await later()
    eraseAll(tablet)
    await later()
    for (let day = 0; day < 30; day++) await phone.set(`key.${day}`, `day ${day}`).synced()
    const agent = await started.server.open({ schema, space: 'u1', actor: 'agent', source: 'observed' })
    await agent.increment('steps', 7).synced()
    await Promise.all([phone.close(), agent.close()])
    await started.restart()

    await reconnect(tablet)
    expect([tablet.entries().length, tablet.get('city'), tablet.get('steps')]).toEqual([31, undefined, 7])
    expect(tablet.explain('steps').standing).toMatchObject([{ actor: 'agent', source: 'observed' }])
    expect(tablet.explain('key.3').winner).toMatchObject({ actor: 'user', value: 'day 3' })
  })
})

test('every kind of key comes through as it was, once, though two tabs write it again', async () => {
  const { url } = await startServer()
  const disk = memoryDisk()
  const [one, two] = [await offline({ url, storage: disk.storage() }), await offline({ url, storage: disk.storage() })]
  const laptop = await device({ url })
  await eraseAll(laptop).synced()
  await later()
  one.set('city', 'Ghent')
  one.set('city', 'Lille')
  one.commit((tx) => [tx.add('todos', 'a'), tx.add('todos', 'b'), tx.increment('steps', 1), tx.increment('steps', 2)])
  one.remove('todos', 'a')
  one.append('log', 'x')
  one.retract('log')
  one.append('log', 'y', { idempotencyKey: 'once' })
  one.set('bio', 'one\ntwo\n')
  one.set('bio', 'one\n2\nthree\n')
  await note(one, 'Keeps bees').saved()
  await expect.poll(() => two.entries()).toEqual(one.entries())
  const expected = one.entries()

  await reconnect(one, two, laptop)
  laptop.append('log', 'y', { idempotencyKey: 'once' })
  for (const memory of [one, two, laptop]) {
    expect([memory.entries(), notes(memory).length, memory.errors]).toEqual([expected, 1, []])
  }
  await revert(laptop, { key: 'city' }).synced()
  expect(laptop.get('city')).toBe('Ghent')
})

test('members that are erased one by one do not displace each other', async () => {
  const { url } = await startServer()
  const [phone, laptop] = [await offline({ url }), await device({ url })]
  await laptop.erase('log', { member: 'x' }).synced()
  await later()
  phone.commit((tx) => [tx.append('log', 'x'), tx.append('log', 'y')], { idempotencyKey: 'both' })
  await reconnect(phone, laptop)
  expect([...laptop.get('log')].sort()).toEqual(['x', 'y'])
})

test('a conversation after an erasure survives, but no answer to what came before, and no guess', async () => {
  const { url } = await startServer()
  const phone = await offline({ url })
  const thread = openThread(phone, 'chat')
  const early = thread.append({ role: 'user', content: 'I live in Atlantis' })
  await thread.prepare()
  await later()
  const laptop = await device({ url })
  await eraseAll(laptop).synced()
  await later()
  thread.append({ role: 'assistant', content: 'Atlantis it is' })
  phone.set('city', 'Atlantis', { evidence: { messages: [early.id], quote: 'in Atlantis' } })
  thread.append(
    { role: 'user', content: 'I have a cat' },
    { facts: (tx) => tx.set('key.pet', 'cat', { evidence: { quote: 'a cat' } }) },
  )
  await thread.prepare()
  thread.append({ role: 'assistant', content: 'Nice cat' })
  const guess = phone.set('key.home', 'Atlantis', { source: 'inferred' })
  await reconnect(phone, laptop)

  await expect(guess.synced()).rejects.toThrow(withCode('erased'))
  expect(thread.messages.map(({ content }) => content)).toEqual(['I have a cat', 'Nice cat'])
  expect(said(laptop)).toEqual(['I have a cat', 'Nice cat'])
  expect(laptop.entries()).toEqual([['key.pet', 'cat']])
  expect(laptop.explain('key.pet').winner.evidence.quote).toBe('a cat')
  expect(Buffer.from(laptop.changes()).toString()).not.toContain('Atlantis')
})

test('a revert on a device that has not heard of the erasure brings nothing back', async () => {
  const { url } = await startServer()
  const [phone, laptop] = [await device({ url }), await device({ url })]
  phone.set('city', 'Atlantis')
  await phone.set('city', 'Lemuria').synced()
  phone.disconnect()
  await laptop.sync()
  await laptop.erase('city').synced()
  await later()
  const receipt = revert(phone, { key: 'city' })
  await reconnect(phone, laptop)
  await expect(receipt.synced()).rejects.toThrow(withCode('erased'))
  expect(history(laptop, 'city')).toEqual([])
})

test('a write that was saved offline survives a restart before its first sync', async () => {
  const { url } = await startServer()
  const laptop = await device({ url })
  await eraseAll(laptop).synced()
  await later()
  const disk = memoryDisk()
  const first = await device({ storage: disk.storage() })
  await first.set('city', 'Ghent').saved()
  await first.close()
  await syncAll(await device({ url, storage: disk.storage() }), laptop)
  expect(laptop.get('city')).toBe('Ghent')
})

test('with no server to judge the clocks by, the erasure wins and the writer is told', async () => {
  const [phone, laptop] = [await device({ storage: memoryDisk().storage() }), await device({})]
  eraseAll(laptop)
  await later()
  const receipt = phone.set('city', 'Ghent')
  phone.merge(laptop.changes())
  await expect(receipt.saved()).rejects.toThrow(withCode('erased'))
  expect([phone.get('city'), phone.errors]).toEqual([undefined, [withCode('erased')]])
})

test('a write based on a view from before an erasure is no success: on a device, in the server or over HTTP', async () => {
  const { url, server } = await startServer()
  const phone = await device({ url })
  await phone.set('city', 'Atlantis').synced()
  const basedOn = phone.pin().version
  await eraseAll(phone).synced()
  const peer = await server.open({ schema, space: 'u1', source: 'stated' })
  for (const memory of [phone, peer])
    await expect(memory.set('city', 'Atlantis', { basedOn }).synced()).rejects.toThrow(withCode('erased'))

  const post = (body) =>
    fetch(`${url.replace('ws', 'http')}/v1/spaces/u1/write`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ source: 'stated', writes: [{ op: 'set', key: 'city', value: 'Ghent' }], ...body }),
    })
  const stale = await post({ basedOn })
  expect([stale.status, (await stale.json()).error.code]).toEqual([409, 'erased'])
  expect((await post({})).status).toBe(200)
  await phone.sync()
  expect(phone.get('city')).toBe('Ghent')
})

test('a handoff carries a write past an erasure, and fails for one from before it', async () => {
  const { url, server } = await startServer()
  const [early, late] = [await offline({ url }), await offline({ url })]
  early.set('key.a', 'Atlantis')
  await later()
  await eraseAll(await device({ url })).synced()
  await later()
  late.increment('steps', 3)

  await expect(server.admit({ space: 'u1', handoff: handoff(early) })).rejects.toThrow(withCode('erased'))
  const { after } = await server.admit({ space: 'u1', handoff: handoff(late) })
  const peer = await server.open({ schema, space: 'u1' })
  expect((await pack(peer, { after })).text).toContain('steps')
  await reconnect(late)
  expect([late.entries(), late.errors]).toEqual([[['steps', 3]], []])
})

test("a new device's first handoff waits for its write to be written again", async () => {
  const { url, server } = await startServer()
  await eraseAll(await device({ url })).synced()
  await later()
  const fresh = await device({ url })
  fresh.set('city', 'Ghent')
  await server.admit({ space: 'u1', handoff: handoff(fresh) })
  expect((await server.open({ schema, space: 'u1' })).get('city')).toBe('Ghent')
})
