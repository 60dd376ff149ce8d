import { expect, test } from 'vitest'
import { withCode } from '../../test/support/local-memory.js'
import { seeded } from '../../test/support/random.js'
import { decodeHandoff, decodeMessage, encodeHandoff, encodeMessage, wireLimits } from './index.js'

const vector = new Map([
  [2 ** 52 - 1, 300],
  [7, 1],
])
const update = Uint8Array.of(0, 0)
const MESSAGES = [
  { type: 'request', vector },
  { type: 'reply', update },
  { type: 'update', update },
  { type: 'hello', hello: { protocol: 1, document: 'main', token: 't', session: 'é' } },
  { type: 'welcome', welcome: { protocol: 1, epoch: 'e', actor: 'a', relay: false, expiresInMs: 5 }, seq: 9, vector },
  { type: 'ack', count: 2, seq: 9, vector },
  { type: 'changes', seq: 9, update },
  { type: 'ping', id: 1 },
  { type: 'pong', id: 1, seq: 9 },
]
const HANDOFF = { after: ['abc.1', 'z.9'], update: Uint8Array.of(251, 255, 254, 0) }

test('the bytes of protocol 1 and handoff 1 never change', async () => {
  const lines = MESSAGES.map((message) => `${message.type} ${Buffer.from(encodeMessage(message)).toString('hex')}`)
  await expect(`${lines.join('\n')}\nhandoff ${encodeHandoff('u1', HANDOFF)}\n`).toMatchFileSnapshot(
    'golden/wire-1.txt',
  )
})

const hello = {
  protocol: 1,
  document: 'main',
  appVersion: 2,
  life: 2,
  ticket: 'k',
  history: 'on-demand',
  baseline: 'a.1',
  clocks: ['b.2'],
}
const welcome = { protocol: 1, epoch: 'e', relay: false, life: 2, ticket: 'k', now: 5, answers: true, baseline: 'a.1' }
const ADDED = [
  { type: 'hello', hello },
  { type: 'welcome', welcome, seq: 9, vector },
  { type: 'pong', id: 1, seq: 9, now: 5, tombstones: 3 },
  { type: 'ask', id: 1, ask: { query: { of: 'topic', topic: 'chat', types: ['message'], count: 5 } } },
  { type: 'found', id: 1, found: { ids: ['a.1'], more: false } },
  { type: 'live', id: 1, live: { thread: 'chat' } },
]

test('nor do those that version 0.2 added', async () => {
  const lines = ADDED.map((message) => `${message.type} ${Buffer.from(encodeMessage(message)).toString('hex')}`)
  const handoff = encodeHandoff('u1', { ...HANDOFF, sender: { appVersion: 2, life: 2 } })
  await expect(`${lines.join('\n')}\nhandoff ${handoff}\n`).toMatchFileSnapshot('golden/wire-1-0.2.txt')
  expect(ADDED.map((message) => decodeMessage(encodeMessage(message)))).toEqual(ADDED)
})

test.each(MESSAGES)('$type reads back, and every truncation of it is malformed', (message) => {
  const bytes = encodeMessage(message)
  expect(decodeMessage(bytes)).toEqual(message)
  for (let end = 0; end < bytes.length; end++)
    expect(() => decodeMessage(bytes.slice(0, end))).toThrow(withCode('malformed'))
})

test('a message type from a later version is ignored', () => {
  expect(decodeMessage(Uint8Array.of(120, 1, 2))).toEqual({ type: 'ignored' })
})

test('a handoff reads back in its own space only', () => {
  const text = encodeHandoff('u1', HANDOFF)
  expect(text).toMatch(/^[\w.-]+$/)
  expect(decodeHandoff('u1', text)).toEqual(HANDOFF)
  expect(() => decodeHandoff('u2', text)).toThrow(withCode('invalid_argument', /another space/))
  expect(() => decodeHandoff('u1', text.replace('fw1', 'fw2'))).toThrow(withCode('unsupported_version'))
  expect(() => decodeHandoff('u1', text.padEnd(wireLimits.handoffLength + 1, 'A'))).toThrow(withCode('limit_exceeded'))
})

test('a damaged handoff is malformed', () => {
  const [text, random] = [encodeHandoff('u1', HANDOFF), seeded(1)]
  const changed = Array.from({ length: 200 }, () => {
    const at = 4 + random.int(text.length - 5)
    return text.slice(0, at) + random.pick([...'Az0_%é']) + text.slice(at + 1)
  })
  for (const bad of [undefined, '', 'fw1.', text.slice(0, -3), ...changed.filter((one) => one !== text)])
    expect(() => decodeHandoff('u1', bad)).toThrow(withCode('malformed'))
})
