import { loadAndErase } from 'factweave'
import { loadThread, openThread } from 'factweave/prompt'
import { describe, expect, onTestFinished, test } from 'vitest'
import { openMemoryOn } from '../../packages/client/open-memory.js'
import { replicaOf } from '../../packages/core/index.js'
import { memoryStore } from '../../packages/server/index.js'
import { schema } from '../server/devices.js'
import { virtualHub } from '../server/virtual-hub.js'
import { route } from '../simulation/network.js'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'

const FOREVER = { timeoutMs: Number.POSITIVE_INFINITY }
const ledgerOf = (memory) => replicaOf(memory).ledger
const heldThreads = (memory) => [...ledgerOf(memory).topics('message').keys()].sort()
const textsOf = ({ messages }) => messages.map(({ content }) => content.trim())

/** The real client and server in virtual time. */
function world() {
  const clock = virtualTime()
  const store = memoryStore(clock)
  const { hub } = virtualHub({ clock, store })
  const random = seeded(1)
  const errors = []
  async function open(options = {}) {
    const { WebSocket } = route({ time: clock, random }, () => ({ hub, sockets: new Set() }))
    const given = { schema, space: 'u1', source: 'stated', url: 'ws://virtual', WebSocket, now: clock.now, ...options }
    const memory = await clock.until(
      openMemoryOn(
        { now: clock.now, after: clock.after, random },
        { onError: (error) => errors.push(error), ...given },
      ),
    )
    onTestFinished(() => clock.until(memory.close()))
    return memory
  }
  const sync = (memory) => clock.until(memory.sync(FOREVER))
  /** Each thread has one turn, with a question of 1 kB. */
  async function talk(memory, ids) {
    for (const id of ids) {
      const thread = await clock.until(loadThread(memory, id, FOREVER))
      thread.append({ role: 'user', content: `about ${id}`.padEnd(1000) })
      await clock.until(thread.prepare({ instructions: 'Be brief.' }))
      thread.append({ role: 'assistant', content: 'Noted.' })
      await clock.advance(10)
    }
    await sync(memory)
  }
  return { clock, store, errors, open, sync, talk }
}

async function worldWithThreads(ids) {
  const made = world()
  const whole = await made.open()
  whole.set('city', 'Lisbon')
  await made.talk(whole, ids)
  return { ...made, whole }
}

describe('in the background', () => {
  test('the most recent threads are fetched, so that their next turn can be prepared offline', async () => {
    const { open, clock, whole, errors } = await worldWithThreads([...'abcde'])
    const options = { history: 'on-demand', historyCache: { threads: 2 }, storage: memoryDisk().storage() }
    const first = await open(options)
    await clock.advance(60_000)
    await clock.until(first.close())

    const phone = await open(options)
    phone.disconnect()
    expect(heldThreads(phone)).toEqual(['d', 'e'])
    const requests = []
    for (const thread of [await loadThread(phone, 'e'), openThread(whole, 'e')]) {
      thread.append({ role: 'user', content: 'And now?' })
      const { system, messages, rebase } = await clock.until(thread.prepare({ instructions: 'Be brief.' }))
      requests.push({ system, rebase, messages: messages.map(({ content }) => content) })
    }
    expect(requests[0]).toEqual(requests[1])
    await expect(loadThread(phone, 'a')).rejects.toThrow(withCode('not_loaded'))
    expect(errors).toEqual([])
  })

  test('nothing is fetched for a memory with no storage', async () => {
    const { open, clock } = await worldWithThreads(['a'])
    const route = await open({ history: 'on-demand' })
    await clock.advance(60_000)
    expect([route.get('city'), heldThreads(route)]).toEqual(['Lisbon', []])
  })
})

describe('the budget', () => {
  const small = (disk) => ({ history: 'on-demand', historyCache: { threads: 0, bytes: 5000 }, storage: disk.storage() })

  test('takes the threads that were used longest ago off the disk, and they can be loaded again', async () => {
    const [{ open, clock, errors }, disk] = [await worldWithThreads([...'abcde']), memoryDisk()]
    const phone = await open(small(disk))
    for (const id of 'edcbae') await clock.until(loadThread(phone, id, FOREVER))
    await clock.advance(10_000)
    expect(['a', 'c', 'd', 'e'].map((id) => disk.text().includes(`about ${id}`))).toEqual([true, false, false, true])
    expect(textsOf(await clock.until(loadThread(phone, 'd', FOREVER)))).toEqual(['about d', 'Noted.'])
    expect([ledgerOf(phone).tombstones, errors]).toEqual([0, []])
  })

  test('takes nothing while the device is offline, and so nothing that is unsent', async () => {
    const [{ open, clock, sync, whole }, disk] = [await worldWithThreads(['a']), memoryDisk()]
    const phone = await open(small(disk))
    await sync(phone)
    phone.disconnect()
    const ids = [...'uvwxyz']
    for (const id of ids)
      (await loadThread(phone, id, { isNew: true })).append({ role: 'user', content: id.padEnd(2000) })
    await clock.advance(60_000)
    expect(heldThreads(phone)).toEqual(ids)
    phone.connect()
    await clock.advance(60_000)
    expect([heldThreads(phone).length, heldThreads(whole)]).toEqual([2, ['a', ...ids]])
  })

  test.each([{ bytes: -1 }, { threads: 1.5 }, { thread: 1 }, 7])('refuses the policy %j', async (historyCache) => {
    await expect(world().open({ history: 'on-demand', historyCache })).rejects.toThrow(
      withCode('invalid_argument', /historyCache/),
    )
  })
})

describe("with history: 'all'", () => {
  test('the facts of a large space arrive first, and sync() waits for the rest', async () => {
    const { open, sync } = world()
    const whole = await open()
    const thread = openThread(whole, 'a')
    for (let count = 0; count < 2500; count++) thread.append({ role: 'user', content: `${count}` })
    whole.set('city', 'Lisbon')
    await sync(whole)

    const laptop = await open()
    let first
    laptop.subscribe(() => {
      first ??= [laptop.get('city'), heldThreads(laptop), laptop.status.connection, laptop.status.covered]
    })
    await sync(laptop)
    expect(first).toEqual(['Lisbon', [], 'connecting', undefined])
    expect([openThread(laptop, 'a').messages.length, laptop.status.connection]).toEqual([2500, 'connected'])
  })

  test('a storage that was filled on demand gets the rest', async () => {
    const [{ open, sync, clock }, disk] = [await worldWithThreads(['a', 'b']), memoryDisk()]
    const partial = await open({ history: 'on-demand', historyCache: { threads: 0 }, storage: disk.storage() })
    await sync(partial)
    await clock.until(partial.close())
    const whole = await open({ storage: disk.storage() })
    await sync(whole)
    expect([heldThreads(whole), ledgerOf(whole).elided]).toEqual([['a', 'b'], 0])
  })
})

describe('after a restore that lost history which the device has unloaded', () => {
  async function restored() {
    const made = await worldWithThreads(['a'])
    const { open, store, talk, clock, whole, sync } = made
    const { seq, updates } = await store.read('u1', 0)
    const phone = await open({
      history: 'on-demand',
      historyCache: { threads: 0, bytes: 0 },
      storage: memoryDisk().storage(),
    })
    await talk(phone, ['b'])
    phone.increment('steps', 1)
    for (const memory of [phone, whole]) await sync(memory)
    await clock.advance(10_000)
    for (const memory of [phone, whole]) memory.disconnect()
    await store.restore([{ space: 'u1', seq, updates }])
    const receipt = phone.increment('steps', 2)
    phone.connect()
    await clock.until(receipt.synced(FOREVER))
    phone.increment('steps', 4)
    await sync(phone)
    return { ...made, phone }
  }

  test('its later writes reach the server, and it says what was lost', async () => {
    const { open, sync, phone, errors } = await restored()
    const fresh = await open()
    await sync(fresh)
    expect([fresh.get('steps'), phone.get('steps'), phone.status.unsent, heldThreads(fresh)]).toEqual([7, 7, 0, ['a']])
    expect(errors.map(({ code }) => code)).toContain('missing_records')
  })

  test('it says so once, though it wrote nothing later', async () => {
    const { open, store, talk, clock, whole, sync, errors } = await worldWithThreads(['a'])
    whole.disconnect()
    const { seq, updates } = await store.read('u1', 0)
    const options = { history: 'on-demand', historyCache: { threads: 0, bytes: 0 }, storage: memoryDisk().storage() }
    const phone = await open(options)
    await talk(phone, ['b'])
    await sync(phone)
    await clock.advance(10_000)
    // Only history is left to send: an erasure elsewhere may have taken the rest.
    ledgerOf(phone).unload(ledgerOf(phone).allRecords())
    await store.restore([{ space: 'u1', seq, updates }])
    for (let socket = 0; socket < 2; socket++) {
      phone.disconnect()
      phone.connect()
      await clock.advance(10_000)
    }
    await clock.until(phone.close())
    await open(options)
    await clock.advance(10_000)
    const losses = errors.filter(({ code }) => code !== 'connection_failed')
    expect(losses).toEqual([withCode('missing_records', /history that this memory wrote/)])
  })

  test('loadAndErase does not ask for it for ever', async () => {
    const { clock, phone } = await restored()
    let outcome = 'asking'
    loadAndErase(phone, { space: 'u1' }).then(
      () => (outcome = 'erased'),
      ({ code }) => (outcome = code),
    )
    await clock.advance(20_000)
    expect(outcome).toBe('missing_records')
  })

  test('a whole device brings that history back, and nothing counts twice', async () => {
    const { open, sync, clock, phone, whole } = await restored()
    whole.connect()
    for (const memory of [whole, phone, whole]) await sync(memory)
    const fresh = await open()
    await sync(fresh)
    expect([fresh, phone, whole].map((memory) => memory.get('steps'))).toEqual([7, 7, 7])
    for (const memory of [fresh, phone])
      expect(textsOf(await clock.until(loadThread(memory, 'b', FOREVER)))).toEqual(['about b', 'Noted.'])
  })
})
