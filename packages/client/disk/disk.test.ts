import { clearDevice, counter, defineSchema, fact } from 'factweave'
import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { withCode } from '../../../test/support/local-memory.js'
import { memoryDisk } from '../../../test/support/memory-storage.js'
import { seeded } from '../../../test/support/random.js'
import { virtualTime } from '../../../test/support/virtual-time.js'
import { reload } from '../device.js'
import { openMemoryOn } from '../open-memory.js'

const schema = defineSchema({ city: fact(z.string()), steps: counter() })

function setUp() {
  const [time, disk, random] = [virtualTime(), memoryDisk(), seeded(1)]
  const open = (options) =>
    openMemoryOn({ ...time, random }, { schema, space: 'u1', source: 'stated', storage: disk.storage(), ...options })
  return { time, disk, open }
}

test('the writes of one task are one row, saved with no timer', async () => {
  const { disk, open } = setUp()
  const memory = await open()
  const receipts = [1, 2, 3].map((by) => memory.increment('steps', by))
  expect(memory.status).toMatchObject({ connection: 'local', unsaved: 3, unsent: 0 })
  await receipts[2].saved()
  expect([disk.rows.length, memory.status.unsaved, (await open()).get('steps')]).toEqual([1, 0, 6])
})

test('100 reloads with no write store nothing', async () => {
  const { disk, open } = setUp()
  await (await open()).set('city', 'Lisbon').saved()
  disk.writes.length = 0
  for (let count = 0; count < 100; count++) await (await open()).close()
  expect(disk.writes).toEqual([])
})

test('a failing disk shows in the status and in saved(), and saving resumes with no gap', async () => {
  const { time, disk, open } = setUp()
  const memory = await open()
  disk.broken = new Set(['append', 'compact'])
  const first = memory.increment('steps')
  await expect(first.saved()).rejects.toThrow(withCode('storage_failed'))
  memory.increment('steps')
  expect(memory.status).toMatchObject({ unsaved: 2, lastError: { code: 'storage_failed' } })
  disk.broken.clear()
  await time.advance(1000)
  expect(memory.status).toMatchObject({ unsaved: 0, lastError: undefined })
  expect((await open()).get('steps')).toBe(2)
})

test('however long a disk has failed, saving resumes within 3 s of its recovery', async () => {
  const { time, disk, open } = setUp()
  const memory = await open()
  for (let outage = 0; outage < 5; outage++) {
    disk.broken = new Set(['append', 'compact'])
    memory.increment('steps')
    await time.advance(300_000)
    disk.broken.clear()
    await time.advance(3000)
    expect(memory.status).toMatchObject({ unsaved: 0, lastError: undefined })
  }
})

test('appends go on where there is no room for a rewrite, and the erased bytes go once there is', async () => {
  const { time, disk, open } = setUp()
  const memory = await open()
  await memory.set('city', 'Atlantis').saved()
  disk.broken.add('compact')
  await memory.erase('city').saved()
  expect(disk.text()).toContain('Atlantis')
  disk.broken.clear()
  await time.advance(1000)
  expect(disk.text()).not.toContain('Atlantis')
})

test('a load that removes records rewrites the log', async () => {
  const { disk, open } = setUp()
  const memory = await open()
  await memory.set('city', 'Atlantis').saved()
  const before = disk.rows
  await memory.erase('city').saved()
  expect(disk.text()).not.toContain('Atlantis')
  await memory.close()
  disk.rows = [...disk.rows, ...before]
  await open()
  expect(disk.text()).not.toContain('Atlantis')
})

test('a growing log is compacted, ever more rarely', async () => {
  const { disk, open } = setUp()
  const memory = await open()
  for (let count = 0; count < 3000; count++) await memory.increment('steps').saved()
  expect(disk.rows.length).toBeLessThan(1500)
  expect(disk.writes.filter((call) => call === 'compact').length).toBeLessThan(6)
  expect((await open()).get('steps')).toBe(3000)
})

test('a storage that cannot be read opens empty, and loads when it can', async () => {
  const { time, disk, open } = setUp()
  await (await open()).increment('steps').saved()
  disk.broken.add('read')
  const memory = await open()
  expect([memory.get('steps'), memory.status.lastError.code]).toEqual([0, 'storage_failed'])
  memory.increment('steps')
  disk.broken.clear()
  await time.advance(1000)
  expect([memory.get('steps'), (await open()).get('steps')]).toEqual([2, 2])
})

test('a storage that never answers does not hang the opening, which can also be aborted', async () => {
  const { disk, open } = setUp()
  const storage = disk.storage({ gate: () => new Promise(() => {}) })
  expect((await open({ storage, timeoutMs: 5 })).status.lastError.code).toBe('storage_failed')
  await expect(open({ signal: AbortSignal.abort() })).rejects.toThrow(withCode('aborted'))
})

test('a storage that answers late is an error only until it does', async () => {
  const { time, disk, open } = setUp()
  const storage = disk.storage({ gate: (_, act) => time.sleep(1000).then(act) })
  const memory = await open({ storage, timeoutMs: 1 })
  expect(memory.status.lastError.code).toBe('storage_failed')
  await time.advance(10_000)
  expect(memory.status.lastError).toBeUndefined()
})

test('a row that does not decode is reported, and costs no other row', async () => {
  const { disk, open } = setUp()
  await (await open()).set('city', 'Lisbon').saved()
  disk.rows.unshift(Uint8Array.of(9, 9, 9))
  const onError = vi.fn()
  expect((await open({ onError })).get('city')).toBe('Lisbon')
  expect(onError.mock.calls).toEqual([[withCode('malformed')]])
})

test('tabs see each other, store nothing twice, and can read without waiting for a hint', async () => {
  const { time, disk, open } = setUp()
  const [one, two, deaf] = [await open(), await open(), await open({ storage: disk.storage({ hint() {} }) })]
  one.set('city', 'Lisbon')
  await time.advance(0)
  expect([two.get('city'), deaf.get('city'), disk.rows.length]).toEqual(['Lisbon', undefined, 1])
  await reload(deaf)
  expect(deaf.get('city')).toBe('Lisbon')
})

test('close saves what is unsaved, and a wait for that succeeds', async () => {
  const { time, open } = setUp()
  const memory = await open()
  const saved = memory.set('city', 'Lisbon').saved()
  await Promise.all([memory.close(), memory.close(), saved])
  expect([(await open()).get('city'), time.pending()]).toEqual(['Lisbon', 0])
  expect(() => memory.set('city', 'Porto')).toThrow(withCode('closed'))
})

test('signing out warns of unsent writes, then empties the disk and closes the other tabs', async () => {
  const { time, disk, open } = setUp()
  const [one, two] = [await open(), await open()]
  await two.set('city', 'Lisbon').saved()
  await expect(clearDevice(one)).rejects.toThrow(withCode('unsent_writes', /1 commit/))
  expect(one.get('city')).toBe('Lisbon')
  await clearDevice(one, { discardUnsent: true })
  await time.advance(0)
  expect([disk.text(), one.status.connection, two.status.connection]).toEqual(['', 'closed', 'closed'])
})

test('a note of a later format is left as it is', async () => {
  const { disk, open } = setUp()
  const later = [
    ['sync', '{"v":2}'],
    ['refused', '{"v":2}'],
  ]
  disk.notes = new Map(later)
  const memory = await open()
  await memory.set('city', 'Lisbon').saved()
  await memory.erase('city').saved()
  expect([...disk.notes]).toEqual(later)
})
