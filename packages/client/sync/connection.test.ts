import { expect, test } from 'vitest'
import { seeded } from '../../../test/support/random.js'
import { virtualTime } from '../../../test/support/virtual-time.js'
import { CLOSE, decodeMessage, encodeMessage } from '../../protocol/index.js'
import { Connection } from './connection.js'

function setUp({ auth, seed = 1 } = {}) {
  const time = virtualTime()
  const seen = { dials: [], tokens: [], errors: [], probes: 0, inFlight: 0 }
  let events
  const transport = {
    open(given) {
      events = given
      seen.dials.push(time.now())
    },
    send: (bytes) => seen.tokens.push(decodeMessage(bytes).hello.token),
    close() {},
  }
  const probe = () => {
    seen.probes++
    return seen.inFlight
  }
  const connection = new Connection(
    { transport, auth, platform: { ...time, random: seeded(seed) }, report: (error) => seen.errors.push(error.code) },
    { entered() {}, offer() {}, past: () => ({}), received() {}, probe },
  )
  const hear = (message) => events.received(encodeMessage(message))
  const server = {
    pong: () => hear({ type: 'pong', id: 1, seq: 0 }),
    noise: () => events.received(new Uint8Array()),
    close: (code) => events.closed(code, ''),
    welcome: (expiresInMs) =>
      hear({
        type: 'welcome',
        welcome: { protocol: 1, epoch: 'e', relay: false, expiresInMs },
        seq: 0,
        vector: new Map(),
      }),
    /** Waits for the next attempt, and lets it in. */
    async accept() {
      await time.advance(60_000, () => connection.state === 'opening')
      events.opened()
    },
  }
  connection.start()
  return { time, connection, seen, server }
}

test('gives up on an attempt that hangs, and backs off within a ceiling', async () => {
  const { time, seen } = setUp()
  await time.advance(600_000)
  const waits = seen.dials.slice(1).map((at, index) => at - seen.dials[index] - 10_000)
  expect(waits[0]).toBeLessThanOrEqual(1000)
  expect(Math.max(...waits)).toBeGreaterThan(10_000)
  expect(Math.max(...waits)).toBeLessThanOrEqual(20_000)
  expect(new Set(seen.errors)).toEqual(new Set(['connection_failed']))
})

test('a server that lets it in and then closes does not reset the back-off', async () => {
  const { time, seen, server } = setUp()
  const start = time.now()
  for (let attempt = 0; attempt < 20; attempt++) {
    await server.accept()
    server.welcome()
    server.close(1009)
  }
  expect(seen.dials.at(-1) - start).toBeGreaterThan(60_000)
})

test('stays open while the server answers, and drops a silent socket', async () => {
  const { time, connection, seen, server } = setUp()
  await server.accept()
  for (let beat = 0; beat < 5; beat++) {
    server.pong()
    await time.advance(10_000)
  }
  expect([connection.state, seen.probes]).toEqual(['open', 6])
  await time.advance(10_000)
  expect(connection.state).toBe('waiting')
})

test('a message that takes 70 s gets through, as each silence doubles the patience', async () => {
  const { time, connection, server } = setUp()
  let attempts = 0
  do {
    await server.accept()
    await time.advance(70_000, () => connection.state !== 'open')
  } while (++attempts < 10 && connection.state !== 'open')
  expect(attempts).toBe(4)
})

test('waits longer for an answer behind a large upload', async () => {
  const { time, connection, seen, server } = setUp()
  seen.inFlight = 1_000_000
  await server.accept()
  await time.advance(200_000)
  expect(connection.state).toBe('open')
})

test('a wake retries at once, replaces a socket that slept, and keeps one that answers', async () => {
  const { time, connection, seen, server } = setUp()
  await server.accept()
  connection.wake()
  server.pong()
  await time.advance(5000)
  expect(seen.dials).toHaveLength(1)
  connection.wake()
  await time.advance(2000)
  expect(seen.dials).toHaveLength(2)

  await server.accept()
  time.jump(3_600_000)
  connection.wake()
  await time.advance(0)
  expect(seen.dials).toHaveLength(3)

  server.close(1006)
  connection.wake()
  expect(connection.state).toBe('opening')
})

test('refreshes the token on the open socket before it expires', async () => {
  let count = 0
  const { time, seen, server } = setUp({ auth: async () => `token ${++count}` })
  await server.accept()
  server.welcome(5000)
  await time.advance(4999)
  expect([seen.tokens, seen.dials.length]).toEqual([['token 1', 'token 2'], 1])
})

test('tries one new token after a rejection, and then stops until told to start', async () => {
  const { time, connection, server } = setUp({ auth: () => 'token' })
  for (const state of ['waiting', 'stopped']) {
    await server.accept()
    server.close(CLOSE.unauthorized)
    expect(connection.state).toBe(state)
  }
  connection.wake()
  expect([connection.fatal.code, connection.state, time.pending()]).toEqual(['unauthorized', 'stopped', 0])
  connection.start()
  expect([connection.fatal, connection.state]).toEqual([undefined, 'opening'])
})

test.each(['malformed', 'unauthorized', 'forbidden', 'unsupportedVersion'])('a %s close is final', async (reason) => {
  const { connection, server } = setUp({ auth: 'token' })
  await server.accept()
  server.close(CLOSE[reason])
  expect(connection.state).toBe('stopped')
})

test('a fixed token gets one more try after it lapses, and is final once it is turned away as expired', async () => {
  const { connection, server } = setUp({ auth: 'token' })
  await server.accept()
  server.welcome()
  server.close(CLOSE.tokenExpired)
  expect(connection.state).toBe('waiting')
  await server.accept()
  server.close(CLOSE.tokenExpired)
  expect([connection.state, connection.fatal.code]).toEqual(['stopped', 'unauthorized'])
})

test.each([
  ['throws', () => Promise.reject(new Error('offline')), 'connection_failed'],
  ['returns no text', () => ({ token: 'x' }), 'unauthorized'],
  ['hangs', () => new Promise(() => {}), 'connection_failed'],
])('an auth function that %s is reported and tried again', async (_, auth, code) => {
  const { time, seen } = setUp({ auth })
  await time.advance(25_000)
  expect([seen.errors.slice(0, 2), seen.dials]).toEqual([[code, code], []])
})

test('a token that arrives after stop opens nothing', async () => {
  const { time, connection, seen } = setUp({ auth: async () => 'token' })
  connection.stop()
  await time.advance(60_000)
  expect(seen.dials).toEqual([])
})

test('noise from the server drops the socket', async () => {
  const { connection, seen, server } = setUp()
  await server.accept()
  server.noise()
  expect([connection.state, seen.errors]).toEqual(['waiting', ['malformed']])
})
