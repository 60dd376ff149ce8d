import { erase } from 'factweave'
import { expect, onTestFinished, test } from 'vitest'
import { openMemoryOn } from '../../packages/client/open-memory.js'
import { virtualHub } from '../server/virtual-hub.js'
import { route } from '../simulation/network.js'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'
import { schema } from '../sync/devices.js'

const FOREVER = { timeoutMs: Number.POSITIVE_INFINITY }
const HOUR = 3_600_000

/** A phone that erases, and a browser whose second tab has no connection and cannot save until `mend`. */
async function world() {
  const clock = virtualTime()
  const { hub } = virtualHub({ clock })
  const random = seeded(1)
  const browser = Object.assign(memoryDisk(), { skewMs: 0 })
  async function open(disk, gate?, hint?) {
    const { WebSocket } = route({ time: clock, random }, () => ({ hub, sockets: new Set() }))
    const now = () => clock.now() + (disk.skewMs ?? 0)
    const errors = []
    const options = { schema, space: 'u1', source: 'stated', url: 'ws://virtual', WebSocket, now }
    const storage = disk.storage({ gate, hint })
    const onError = ({ code }) => code === 'storage_failed' || errors.push(code)
    const memory = await clock.until(
      openMemoryOn({ now, after: clock.after, random }, { ...options, storage, onError }),
    )
    memory.disconnect()
    onTestFinished(() => clock.until(memory.close()))
    return Object.assign(memory, { errors })
  }
  async function sync(...memories) {
    for (const memory of memories) {
      memory.connect()
      await clock.until(memory.sync(FOREVER))
      await clock.advance(10_000)
    }
  }
  let isFull = true
  const gate = async (call, act) => (isFull && /append|compact/.test(call) ? Promise.reject(new Error('Full')) : act())
  const [phone, first, second] = [await open(memoryDisk()), await open(browser), await open(browser, gate)]
  const mend = () => {
    isFull = false
  }
  return { open, gate, clock, browser, phone, first, second, sync, mend }
}

test.each([0, HOUR, -HOUR])('a tab that never connected keeps what it stated later, at a skew of %d ms', async (ms) => {
  const { clock, browser, phone, first, second, sync, mend } = await world()
  browser.skewMs = ms
  second.set('key.before', 'old')
  await clock.advance(10_000)
  erase(phone, { space: 'u1' })
  await sync(phone)
  const receipt = second.set('city', 'Ghent')
  await clock.advance(10_000)
  await sync(first)
  expect(Object.fromEntries(second.entries())).toEqual({ city: 'Ghent' })

  mend()
  await sync(second, phone)
  await clock.until(receipt.synced(FOREVER))
  expect(Object.fromEntries(phone.entries())).toEqual({ city: 'Ghent' })
})

test('what it stated earlier stays erased, though the clock had been set forward since it connected', async () => {
  const { clock, browser, phone, first, second, sync, mend } = await world()
  await sync(second)
  second.disconnect()
  browser.skewMs = HOUR
  second.set('city', 'Lisbon')
  await clock.advance(10_000)
  erase(phone, { space: 'u1' })
  await sync(phone, first)
  expect([second.get('city'), second.errors]).toEqual([undefined, ['erased']])

  mend()
  await sync(second, phone)
  expect(phone.get('city')).toBeUndefined()
})

test('so it does where the tab slept, and a third one with an old measure rewrote the log', async () => {
  const { open, gate, clock, browser, phone, first, sync, mend } = await world()
  const hints = []
  const sleeper = await open(browser, gate, (hint) => hints.push(hint))
  first.set('key.a', 'old')
  await sync(first, sleeper)
  for (const tab of [first, sleeper]) tab.disconnect()
  await open(browser)
  browser.skewMs = HOUR
  sleeper.set('city', 'Lisbon')
  await clock.advance(10_000)
  erase(phone, { space: 'u1' })
  await sync(phone, first)
  for (const hint of hints.splice(0)) hint()
  await clock.advance(10_000)
  mend()
  await sync(sleeper, phone)
  expect(phone.get('city')).toBeUndefined()
})

test("an offline tab's old measure does not put another tab's later write in doubt", async () => {
  const { open, clock, browser, phone, first, sync } = await world()
  browser.skewMs = HOUR
  await sync(first)
  first.disconnect()
  browser.skewMs = 0
  const tab = await open(browser)
  await sync(tab)
  tab.disconnect()
  erase(phone, { space: 'u1' })
  await sync(phone)
  const receipt = tab.set('city', 'Ghent')
  erase(first, { key: 'key.other' })
  await clock.advance(10_000)
  await sync(tab, phone)
  await clock.until(receipt.synced(FOREVER))
  expect([phone.get('city'), tab.errors]).toEqual(['Ghent', []])
})
