import { expect, onTestFinished, test, vi } from 'vitest'
import { CLOSE } from '../../packages/protocol/index.js'
import { SqliteFile } from '../../packages/server/store/sqlite-file.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { author, device, peer, storedEntries } from './devices.js'
import { settle, virtualHub } from './virtual-hub.js'

function stated(key, value) {
  const user = author('user')
  user.set(key, value)
  return user
}

test('nobody is sent, or acknowledged, what the store has not confirmed', async () => {
  const { hub, store, joined, dial } = virtualHub()
  const [sender, reader, inProcess] = [await joined(), await joined(), await peer(hub)]
  const release = store.hold('write')
  sender.send({ type: 'update', update: stated('city', 'Lisbon').take() })
  const latecomer = dial()
  const joining = latecomer.join()
  await settle()
  expect([sender.types(), reader.types(), latecomer.types()]).toEqual([['welcome', 'reply'], ['welcome', 'reply'], []])
  expect(inProcess.get('city')).toBeUndefined()
  release()
  await joining
  expect([sender.types().at(-1), reader.types().at(-1), inProcess.get('city')]).toEqual(['ack', 'changes', 'Lisbon'])
})

test.each(['is slow', 'fails'])(
  'the store %s while a space loads: nobody is told that it is empty',
  async (trouble) => {
    const earlier = virtualHub()
    await (await earlier.joined()).upload(stated('city', 'Lisbon').take())
    const { hub, store, dial } = virtualHub({ store: earlier.store.reopen() })
    const release = store.hold('read')
    const clients = [dial(), dial()]
    const replies = clients.map((client) => client.join())
    clients[1].send({ type: 'update', update: stated('pref.tea', 'like').take() })
    await settle()
    expect(clients.flatMap((client) => client.types())).toEqual([])
    store.faults.read = trouble === 'fails'
    release()
    for (const reply of await Promise.all(replies)) {
      if (store.faults.read) expect(reply.code).toBe(CLOSE.unavailable)
      else expect(Buffer.from(reply.update).toString()).toContain('Lisbon')
    }
    store.faults.read = false
    expect(await storedEntries(hub)).toMatchObject({ city: 'Lisbon' })
  },
)

test.each(['before', 'lost', 'landed'])(
  'a write that fails (%s) is not acknowledged, and counts once on retry',
  async (fault) => {
    const { hub, store, joined, eventsOf } = virtualHub()
    await (await joined()).upload(stated('city', 'Lisbon').take())
    const reader = await joined()
    const user = author('user')
    user.increment('steps', 5)
    const update = user.take()
    store.faults.write = fault
    expect(await (await joined()).upload(update)).toMatchObject({ code: CLOSE.unavailable })
    expect(reader.types()).toEqual(['welcome', 'reply'])
    expect(eventsOf('error')).toMatchObject([{ space: 'u1', error: { code: 'storage_failed' } }])
    expect((await storedEntries(hub)).steps).toBe(fault === 'landed' ? 5 : undefined)

    store.faults.write = undefined
    expect(await (await joined()).upload(update)).toMatchObject({ seq: 2 })
    const copy = author('copy')
    copy.ledger.merge(reader.updates())
    expect([reader.closed, Object.fromEntries(copy.entries())]).toEqual([undefined, { city: 'Lisbon', steps: 5 }])
  },
)

test('an erase that fails to be stored removes nothing, even from what waits for a slow reader', async () => {
  const { hub, store, joined } = virtualHub()
  const [sender, slow] = [await joined(), await joined()]
  slow.socket.bufferedAmount = 1e9
  const user = stated('city', 'Lisbon')
  await sender.upload(user.take())
  user.erase('city')
  store.faults.write = 'lost'
  const release = store.hold('write')
  sender.send({ type: 'update', update: user.take() })
  await settle()
  slow.socket.bufferedAmount = 0
  slow.listener.drained()
  release()
  expect(await slow.next('changes')).toMatchObject({ code: CLOSE.unavailable })
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon' })
})

test('a damaged entry makes its space unavailable, is not overwritten, and spares other spaces', async () => {
  const { hub, store, joined, dial } = virtualHub()
  await store.write('u1', 0, () => ({ update: Uint8Array.of(0, 0, 1, 2, 3, 4, 5) }))
  expect(await dial().upload(stated('city', 'Oslo').take())).toMatchObject({ code: CLOSE.unavailable })
  await expect(peer(hub)).rejects.toThrow(withCode('storage_failed', /"u1".*checksum/))
  expect((await store.read('u1', 0)).seq).toBe(1)
  expect(await (await joined(undefined, 'u2')).upload(stated('city', 'Oslo').take())).toMatchObject({ seq: 1 })
})

test("an in-process write reports the store's failure, and is stored when that has passed", async () => {
  const { hub, store, clock } = virtualHub()
  const memory = await peer(hub)
  store.faults.write = 'lost'
  const receipt = memory.increment('steps', 5)
  await expect(receipt.synced()).rejects.toThrow(withCode('storage_failed', /broken/))
  expect(memory.status).toMatchObject({ connection: 'offline', unsent: 1 })
  await expect(memory.close()).rejects.toThrow(withCode('storage_failed'))
  await clock.advance(60_000)
  expect(await storedEntries(hub)).toEqual({})
  store.faults.write = undefined
  await clock.advance(5_000)
  expect(await storedEntries(hub)).toEqual({ steps: 5 })
})

test('a full disk gives errors and no acknowledgement, leaves reads working, and recovers', async () => {
  const { url, server, errors, restart } = await startServer()
  const phone = await device(url)
  await phone.set('city', 'Lisbon').synced()
  // At its limit of pages SQLite fails just as it does on a full disk.
  let pages = 1
  const { begin } = SqliteFile.prototype
  const spy = vi.spyOn(SqliteFile.prototype, 'begin').mockImplementation(function (writes) {
    this.db.exec(`PRAGMA max_page_count = ${pages}`)
    begin.call(this, writes)
  })
  onTestFinished(() => spy.mockRestore())

  const receipt = phone.set('free.big', 'x'.repeat(50_000))
  await expect.poll(() => errors[0]?.message).toMatch(/disk is full/)
  expect(phone.status.unsent).toBe(1)
  await expect.poll(() => storedEntries(server)).toEqual({ city: 'Lisbon' })
  pages = 1e6
  await receipt.synced()
  expect(Object.keys(await storedEntries(await restart()))).toEqual(['city', 'free.big'])
})
