import { clearDevice, handoff } from 'factweave'
import { fileStorage } from 'factweave/storage/file'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { wireLimits } from '../../packages/protocol/index.js'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { device, schema, syncAll } from './devices.js'

test('0 of 1,000 stated facts are lost to a guess', async () => {
  const { url } = await startServer()
  const random = seeded(1)
  const lost = []
  // Each round has new writer ids, as those decide the winner in a bare Y.Map.
  for (let round = 0; round < 20; round++) {
    const space = `round ${round}`
    const now = () => Date.now() + random.int(86_400_000)
    const [user, model] = [await device({ url, space }), await device({ url, space, source: 'inferred', now })]
    const keys = Array.from({ length: 50 }, (_, index) => `key.${index}`)
    const writes = keys.flatMap((key) => [() => user.set(key, 'stated'), () => model.set(key, 'guessed')])
    for (const write of random.shuffle(writes)) {
      write()
      const memory = random.pick([user, model])
      if (random.chance(0.03)) memory.disconnect()
      else if (random.chance(0.1)) {
        memory.connect()
        await memory.sync()
      }
    }
    for (const memory of [user, model]) memory.connect()
    await syncAll(user, model)
    lost.push(...keys.filter((key) => user.get(key) !== 'stated' || model.get(key) !== 'stated'))
  }
  expect(lost).toEqual([])
})

test('a receipt names a point that the next reader covers, and a new device changes nothing', async () => {
  const { url } = await startServer()
  const space = 'zoë/a b?#%'
  const phone = await device({ url: `${url}/`, space })
  const receipt = phone.set('city', 'Lisbon')
  await receipt.saved()
  const point = await receipt.synced()
  expect(phone.status).toMatchObject({ connection: 'connected', unsent: 0, covered: point })
  const tablet = await device({ url: new URL(url.replace('ws', 'http')), space })
  expect([await tablet.sync(), tablet.get('city'), await phone.sync()]).toEqual([point, 'Lisbon', point])
})

test('the status follows a mocked clock, and stays the same object', async () => {
  const { url } = await startServer()
  const phone = await device({ url, now: () => '2031-05-01T00:00:00Z' })
  await phone.sync()
  expect(phone.status.coveredAt).toBe(Date.UTC(2031, 4, 1))
  expect(phone.status).toBe(phone.status)
})

test('an unsent write that an arriving erasure removes is reported, and a sent one is not', async () => {
  const { url } = await startServer()
  const [phone, laptop] = [await device({ url }), await device({ url })]
  const tablet = await device({ url })
  tablet.disconnect()
  const unsent = tablet.set('city', 'Porto')
  await laptop.set('city', 'Lisbon').synced()
  await phone.erase('city').synced()
  await laptop.sync()
  tablet.connect()
  await expect(unsent.synced()).rejects.toThrow(withCode('erased'))
  expect([tablet.get('city'), tablet.errors, laptop.errors]).toEqual([undefined, [withCode('erased', /1 commit/)], []])
  expect(tablet.status.lastError.message).not.toMatch(/city|Porto/)
})

test('a backlog larger than one message arrives in pieces, over one socket', async () => {
  const { url } = await startServer()
  const sizes = []
  let sockets = 0
  class Measured extends WebSocket {
    number = ++sockets
    send(bytes) {
      sizes.push(bytes.length)
      super.send(bytes)
    }
  }
  const phone = await device({ url, WebSocket: Measured })
  for (let index = 0; index < 400; index++) phone.set(`key.${index}`, 'x'.repeat(50_000))
  await phone.sync()
  expect(sizes.reduce((sum, size) => sum + size)).toBeGreaterThan(wireLimits.messageBytes)
  expect([sockets, Math.max(...sizes) <= wireLimits.chunkBytes, phone.status.unsent]).toEqual([1, true, 0])
  const tablet = await device({ url })
  await tablet.sync()
  expect(tablet.entries()).toHaveLength(400)
})

test('after a reload offline, the status still knows what is unsent', async () => {
  const { url } = await startServer()
  const options = { url, storage: fileStorage(tempDir()) }
  const before = await device(options)
  const sent = before.set('city', 'Lisbon')
  const point = await sent.synced()
  before.disconnect()
  before.increment('steps')
  before.increment('steps')
  await before.close()

  const after = await device(options)
  after.disconnect()
  expect(after.status).toMatchObject({ connection: 'disconnected', unsent: 2, covered: point })
  after.connect()
  await after.sync()
  expect(after.status.unsent).toBe(0)
})

test('100 reloads online, with no write, store nothing', async () => {
  const { url } = await startServer()
  const disk = memoryDisk()
  for (let count = 0; count <= 100; count++) {
    const memory = await device({ url, storage: disk.storage() })
    if (!count) memory.set('city', 'Lisbon')
    await memory.sync()
    await memory.close()
    if (!count) disk.writes.length = 0
  }
  expect(disk.writes).toEqual([])
})

test('a process uploads what an offline one saved in their folder', async () => {
  const { url } = await startServer()
  const dir = tempDir()
  const [online, offline] = [
    await device({ url, storage: fileStorage(dir) }),
    await device({ storage: fileStorage(dir) }),
  ]
  const elsewhere = await device({ url })
  await online.sync()
  offline.set('city', 'Lisbon')
  await expect.poll(() => elsewhere.get('city')).toBe('Lisbon')
})

test('with no IndexedDB, the status says so and sync goes on', async () => {
  const { url } = await startServer()
  const memory = await device({ url, storage: indexedDbStorage() })
  const receipt = memory.set('city', 'Lisbon')
  await expect(receipt.saved()).rejects.toThrow(withCode('storage_failed'))
  await receipt.synced()
  expect(memory.status).toMatchObject({ unsaved: 1, unsent: 0, lastError: { code: 'storage_failed' } })
})

test('waits can time out or be aborted, and end when the memory closes', async () => {
  const { url } = await startServer()
  const memory = await device({ url })
  memory.disconnect()
  const receipt = memory.set('city', 'Lisbon')
  await expect(receipt.synced({ timeoutMs: 5 })).rejects.toThrow(withCode('timeout', /call connect\(\)/))
  await expect(memory.sync({ signal: AbortSignal.abort() })).rejects.toThrow(withCode('aborted'))
  const waits = Promise.allSettled([receipt.saved(), receipt.synced(), memory.sync()])
  await memory.close()
  expect((await waits).map(({ reason }) => reason.code)).toEqual(['closed', 'closed', 'closed'])
})

test.each([['text'], [Buffer.alloc(0)], [Buffer.of(0, 2, 3, 9, 9, 9)]])(
  'the frame %j changes nothing',
  async (frame) => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
    server.on('connection', (socket) => socket.send(frame))
    await new Promise((resolve) => server.on('listening', resolve))
    onTestFinished(() => server.close())
    const memory = await device({ url: `ws://127.0.0.1:${server.address().port}` })
    await expect.poll(() => memory.status.lastError?.code).toBe('malformed')
    expect(memory.entries()).toEqual([])
  },
)

test('a handoff carries unsent writes past a socket that is down', async () => {
  const { url, server } = await startServer()
  const phone = await device({ url })
  phone.disconnect()
  phone.set('city', 'Lisbon')
  phone.increment('steps')
  await server.admit({ space: 'u1', handoff: handoff(phone) })
  const peer = await server.open({ schema, space: 'u1' })
  expect(peer.get('city')).toBe('Lisbon')
  phone.connect()
  await syncAll(phone, peer)
  expect(peer.get('steps')).toBe(1)
  await peer.close()
})

test('a handoff keeps within its length, and what does not fit is waited for', async () => {
  const { url, server } = await startServer()
  const phone = await device({ url })
  phone.disconnect()
  for (let index = 0; index < 200; index++) phone.set(`key.${index}`, '李'.repeat(index))
  for (let maxLength = 100; maxLength < 9000; maxLength += 97)
    expect(handoff(phone, { maxLength }).length).toBeLessThanOrEqual(maxLength)
  expect(() => handoff(phone, { maxLength: 10 })).toThrow(withCode('limit_exceeded'))
  const request = { space: 'u1', handoff: handoff(phone) }
  await expect(server.admit({ ...request, timeoutMs: 50 })).rejects.toThrow(withCode('timeout'))
  const admitted = server.admit(request)
  phone.connect()
  await admitted
})

test('signing out leaves nothing in the folder, once the server has everything', async () => {
  const { url } = await startServer()
  const dir = tempDir()
  const [memory, sibling] = [
    await device({ url, storage: fileStorage(dir) }),
    await device({ url, storage: fileStorage(dir) }),
  ]
  memory.disconnect()
  sibling.disconnect()
  await sibling.set('city', 'Lisbon').saved()
  await expect(clearDevice(memory)).rejects.toThrow(withCode('unsent_writes'))
  expect(bytesUnder(dir).includes('Lisbon')).toBe(true)
  memory.connect()
  await memory.sync()
  await clearDevice(memory)
  await expect.poll(() => sibling.status.connection).toBe('closed')
  await sibling.close()
  expect(bytesUnder(dir).includes('Lisbon')).toBe(false)
})
