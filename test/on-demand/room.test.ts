import { erase } from 'factweave'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import * as Y from 'yjs'
import { Ledger, rangesOf, subjectsOfThread } from '../../packages/core/index.js'
import { CLOSE } from '../../packages/protocol/index.js'
import { weightOf } from '../../packages/server/room/room-ledger.js'
import { author, HELLO, peer } from '../server/devices.js'
import { settle, virtualHub } from '../server/virtual-hub.js'

const roomOf = (hub, space = 'u1') => hub.rooms.all().find((room) => room.space === space)
const textOf = (updates) => Buffer.concat(updates).toString()

function ledgerOf(end) {
  const ledger = new Ledger(() => {})
  ledger.merge(end.updates())
  return ledger
}

function say(user, thread, id, length = 1000) {
  const about = subjectsOfThread(thread).repeating([id])
  const v = { id, role: 'user', text: `${thread} says ${id} `.padEnd(length, '.') }
  user.forge({ t: 'message', topic: thread, v, about, src: 2 })
}

/** A fact, and 3 MB of messages in two threads. */
async function longHistory(options?) {
  const hub = virtualHub(options)
  const [user, sender] = [author('user'), await hub.joined()]
  user.set('city', 'Lisbon')
  for (const thread of ['early', 'late'])
    for (let count = 0; count < 150; count++) say(user, thread, `${thread}-${count}`, 10_000)
  await sender.upload(user.take())
  return { ...hub, user, sender }
}

/** A reader whose socket backs up after its first piece of history. */
async function stalled(dial, hello) {
  const end = dial()
  end.socket.send = (bytes) => {
    end.heard(bytes)
    if (end.updates().length) end.socket.bufferedAmount = 1e9
  }
  if (hello) end.send({ type: 'hello', hello })
  end.send({ type: 'request', vector: new Map() })
  await end.next('update')
  await settle()
  const resume = () => {
    Object.assign(end.socket, { send: end.heard, bufferedAmount: 0 })
    end.listener.drained()
    return end.ping()
  }
  return Object.assign(end, { resume })
}

test('a room holds no history, and a whole reader still gets it all, in whole commits', async () => {
  const { hub, joined, user, sender } = await longHistory()
  for (let count = 0; count < 8; count++)
    openThread(user, 'c').append(
      { role: 'user', content: 'Hi' },
      { facts: (facts) => facts.set('free.a', 'x'.repeat(200_000)) },
    )
  await sender.upload(user.take())
  const reader = await joined()
  expect(roomOf(hub).ledger.recordsOf('message')).toEqual([])
  const copy = new Ledger(() => {})
  for (const update of reader.updates()) {
    copy.merge([update])
    expect(copy.behindGaps()).toEqual([])
  }
  expect(copy.encodeAll().length).toBeGreaterThan(4e6)
  expect(copy.allRecords().map(({ body }) => body)).toEqual(user.ledger.allRecords().map(({ body }) => body))
})

test('a download waits for its reader, and sends nothing that was erased meanwhile', async () => {
  const { hub, dial, user, sender } = await longHistory()
  const [reader, stock] = [await stalled(dial, HELLO), await stalled(dial, undefined)]
  expect(roomOf(hub).isBusy).toBe(false)
  const had = reader.updates().length
  erase(user, { thread: 'early' })
  say(user, 'late', 'newest')
  await sender.upload(user.take())
  await Promise.all([reader.resume(), stock.resume()])

  expect(textOf(reader.updates().slice(had))).not.toContain('early says')
  expect(reader.types().slice(-3)).toEqual(['reply', 'changes', 'pong'])
  const ids = user.ledger.allRecords().map(({ id }) => id)
  expect(
    ledgerOf(reader)
      .allRecords()
      .map(({ id }) => id),
  ).toEqual(ids)
  const doc = new Y.Doc()
  for (const update of stock.updates()) Y.applyUpdate(doc, update)
  expect([...doc.getMap('r').keys()].sort()).toEqual(ids.sort())
})

test('news that waits for a slow reader loses what is erased meanwhile, though another reader was sent it', async () => {
  const { joined } = virtualHub()
  const [user, sender, quick, slow] = [author('user'), await joined(), await joined(), await joined()]
  slow.socket.bufferedAmount = 1e9
  say(user, 'a', 'secret')
  await sender.upload(user.take())
  erase(user, { thread: 'a' })
  await sender.upload(user.take())
  slow.socket.bufferedAmount = 0
  slow.listener.drained()
  expect([quick, slow].map((end) => textOf(end.updates()).includes('a says secret'))).toEqual([true, false])
})

test('a store that fails during a download closes the socket, and passes off nothing as complete', async () => {
  const { store, dial } = await longHistory()
  const reader = await stalled(dial, HELLO)
  store.faults.read = true
  expect(await reader.resume()).toMatchObject({ code: CLOSE.unavailable })
  expect(reader.types()).not.toContain('reply')
  store.faults.read = false
})

test.each(['a clear', 'a prune', 'an erasure'])('%s of much history loads next to none of it', async (kind) => {
  const { hub, store, user, sender, eventsOf } = await longHistory()
  const { ledger } = roomOf(hub)
  let most = 0
  ledger.subscribe(() => {
    most = Math.max(most, ledger.recordsOf('message').length)
  })
  if (kind === 'a clear') erase(user, { space: 'test' })
  else if (kind === 'an erasure') erase(user, { thread: 'early' })
  else user.forge({ t: 'prune', v: { ranges: rangesOf(user.ledger.records('message', 'early')) } })
  await sender.upload(user.take())
  const stored = textOf((await store.read('u1', 0)).updates)
  expect([stored.includes('early says'), stored.includes('late says')]).toEqual([false, kind !== 'a clear'])
  expect([most, eventsOf('changed').at(-1).removed.length]).toEqual([0, kind === 'a clear' ? 1 : 0])
})

test('another node tells its stock readers of history that it never held and that has died', async () => {
  const { store, user, sender } = await longHistory()
  const other = virtualHub({ store: store.reopen() })
  const stock = other.dial()
  stock.send({ type: 'request', vector: new Map() })
  await stock.next('reply')
  user.forge({ t: 'prune', v: { ranges: rangesOf(user.ledger.records('message', 'late')) } })
  erase(user, { thread: 'early' })
  await sender.upload(user.take())
  await stock.ping()
  const doc = new Y.Doc()
  for (const update of stock.updates()) Y.applyUpdate(doc, update)
  expect(doc.getMap('r').size).toBe(user.ledger.allRecords().length)
})

test('history does not count against what a space may keep in memory', async () => {
  const { hub, user, sender } = await longHistory({ limits: { loadedBytes: 4_000_000 } })
  for (let count = 0; count < 200; count++) say(user, 'more', `more-${count}`, 10_000)
  for (let count = 0; count < 2; count++) user.set(`free.${count}`, 'x'.repeat(900_000))
  expect(await sender.upload(user.take())).toMatchObject({ type: 'ack' })
  for (let count = 2; count < 5; count++) user.set(`free.${count}`, 'x'.repeat(900_000))
  expect(await sender.upload(user.take())).toMatchObject({
    code: CLOSE.quota,
    reason: expect.stringContaining('4000000 bytes kept in memory'),
  })
  expect(roomOf(hub).storedBytes).toBeGreaterThan(6e6)
})

test('asking is slowed by what the answers cost', async () => {
  const { dial, clock, eventsOf } = await longHistory({ limits: { messagesPerSecond: 100 } })
  const asker = dial()
  asker.send({ type: 'hello', hello: { ...HELLO, history: 'on-demand' } })
  const query = { of: 'topic', topic: 'early', types: ['message'], count: 50 }
  for (let id = 1; id <= 5; id++) asker.send({ type: 'ask', id, ask: { query, withRecords: true } })
  const answers = () => asker.types().filter((type) => type === 'found').length
  await clock.advance(100)
  expect([answers() < 4, eventsOf('throttled').length]).toEqual([true, 1])
  await clock.advance(10_000)
  expect(answers()).toBe(5)
})

test('past the memory budget the least used spaces are unloaded, and their connections notice nothing', async () => {
  const memoryBytes = 100_000
  const { hub, store, clock, joined, eventsOf } = virtualHub({ limits: { memoryBytes } })
  const [users, ends] = [[], []]
  for (let index = 0; index < 10; index++) {
    users.push(author('user'))
    ends.push(await joined(undefined, `s${index}`))
    users[index].set('free.big', 'x'.repeat(10_000))
    say(users[index], 'a', 'secret')
    await ends[index].upload(users[index].take())
    await clock.advance(2_500)
    expect(hub.rooms.all().reduce((sum, room) => sum + weightOf(room.ledger), 0)).toBeLessThanOrEqual(memoryBytes)
  }
  expect([roomOf(hub, 's0').isLoaded, roomOf(hub, 's9').isLoaded]).toEqual([false, true])

  const loads = eventsOf('loaded').length
  await clock.advance(60_000)
  expect([await ends[0].ping(), eventsOf('loaded').length]).toMatchObject([{ seq: 1 }, loads])

  const elsewhere = await peer(virtualHub({ store: store.reopen() }).hub, { space: 's0' })
  erase(elsewhere, { thread: 'a' })
  await openThread(elsewhere, 'b').append({ role: 'user', content: 'From another node' }).receipt.synced()
  await ends[0].ping()
  users[0].ledger.merge(ends[0].updates())
  expect(users[0].ledger.recordsOf('message').map(({ topic }) => topic)).toEqual(['b'])

  users[1].set('city', 'Porto')
  expect(await ends[1].upload(users[1].take())).toMatchObject({ type: 'ack' })
  expect(ends.map(({ closed }) => closed).filter(Boolean)).toEqual([])
})
