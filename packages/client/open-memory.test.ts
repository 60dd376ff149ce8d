import { countWrites, defineSchema, fact, openMemory } from 'factweave'
import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { withCode } from '../../test/support/local-memory.js'
import { actorInToken } from './options.js'
import { onBrowserWake } from './platform.js'

const base = { schema: defineSchema({ city: fact(z.string()) }), space: 'u1', source: 'stated' }

test('with no storage and no server, waits say what is missing', async () => {
  const memory = await openMemory(base)
  const receipt = memory.set('city', 'Lisbon')
  await expect(receipt.saved()).rejects.toThrow(withCode('no_storage'))
  await expect(receipt.synced()).rejects.toThrow(withCode('no_server'))
  await expect(memory.sync()).rejects.toThrow(withCode('no_server'))
  expect(memory.status).toBe(memory.status)
})

test.each([
  [{ space: '' }, /space/],
  [{ url: 'localhost:8787' }, /url/],
  [{ url: 'ws://127.0.0.1?token=x' }, /no query/],
  [{ url: 'ws://127.0.0.1', space: '..' }, /space/],
  [{ url: 'ws://127.0.0.1', space: '\ud83d' }, /space/],
  [{ storage: () => {} }, /storage/],
  [{ source: 'guessed' }, /source/],
  [{ auth: { token: 'x' } }, /auth/],
  [{ actor: 7 }, /actor/],
  [{ now: 1_700_000_000_000 }, /function as now/],
  [{ onError: 'log' }, /function as onError/],
])('refuses %j', (options, message) =>
  expect(openMemory({ ...base, ...options })).rejects.toThrow(withCode('invalid_argument', message)),
)

test('listeners that throw are reported, and stop nothing', async () => {
  const onError = vi.fn()
  const memory = await openMemory({ ...base, onError })
  const broken = vi.fn(() => {
    throw new Error('broken')
  })
  memory.subscribe(broken)
  memory.onStatus(broken)
  memory.set('city', 'Lisbon')
  await new Promise(setImmediate)
  expect(onError.mock.calls).toEqual([[withCode('callback_failed')], [withCode('callback_failed')]])
  expect([memory.get('city'), memory.status.lastError.code]).toEqual(['Lisbon', 'callback_failed'])
})

test('reads the actor from a JWT, and from nothing else', () => {
  const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`
  expect(actorInToken(jwt({ sub: 'zoë 100% 李' }))).toBe('zoë 100% 李')
  for (const auth of [jwt({ sub: 7 }), 'opaque', 'a.b.c', () => 'x', undefined])
    expect(actorInToken(auth)).toBeUndefined()
})

test('a browser wakes the connection when it comes online or into view', () => {
  const [page, document, wake] = [new EventTarget(), { visibilityState: 'hidden' }, vi.fn()]
  vi.stubGlobal('document', document)
  for (const method of ['addEventListener', 'removeEventListener']) vi.stubGlobal(method, page[method].bind(page))
  const stop = onBrowserWake(wake)
  const fire = (name) => page.dispatchEvent(new Event(name)) && wake.mock.calls.length
  expect([fire('visibilitychange'), fire('online')]).toEqual([0, 1])
  document.visibilityState = 'visible'
  expect(fire('visibilitychange')).toBe(2)
  stop()
  expect(fire('online')).toBe(2)
  vi.unstubAllGlobals()
})

test('counts writes and the sessions that made them lately', async () => {
  let now = 0
  const [phone, agent] = await Promise.all(
    ['phone', 'agent'].map((session) => openMemory({ ...base, session, now: () => now })),
  )
  const counter = countWrites(phone)
  phone.set('city', 'Lisbon')
  agent.set('city', 'Porto', { source: 'inferred' })
  phone.merge(agent.changes())
  expect(counter.read()).toMatchObject({ writes: 2, conflicts: 1, outranked: 1, vanished: 0, activeSessions: 2 })
  counter.stop()
  now = 600_000
  phone.set('city', 'Faro')
  expect(counter.read()).toMatchObject({ writes: 2, activeSessions: 0 })
})
