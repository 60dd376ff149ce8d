import { expect, test } from 'vitest'
import * as Y from 'yjs'
import { CLOSE, encodeMessage } from '../../packages/protocol/index.js'
import { startServer } from '../support/server.js'
import { author, dial, HELLO, joined, storedEntries } from './devices.js'

function updates() {
  const user = author('user')
  user.set('city', 'Lisbon')
  const first = user.take()
  user.set('city', 'Porto')
  return { user, first, second: user.take() }
}

const upload = (make) => (end) => end.send({ type: 'update', update: make(updates()) })
const nested = (depth) => (depth ? [nested(depth - 1)] : 0)

const CASES = {
  'a truncated update': [upload(({ first }) => first.subarray(0, -9)), CLOSE.malformed],
  'a truncated message': [
    (end) => end.send(encodeMessage({ type: 'update', update: updates().first }).subarray(0, -9)),
    CLOSE.malformed,
  ],
  noise: [upload(() => Uint8Array.from({ length: 300 }, (_, index) => index * 89 + 3)), CLOSE.malformed],
  'an empty message': [(end) => end.send(new Uint8Array()), CLOSE.malformed],
  'an update after a gap': [upload(({ second }) => second), CLOSE.gap],
  'a sound writer beside a gap': [upload(({ first }) => Y.mergeUpdates([first, updates().second])), CLOSE.gap],
  'a Yjs update that is no record': [
    upload(() => {
      const doc = new Y.Doc()
      doc.getMap('r').set('city', 'Oslo')
      return Y.encodeStateAsUpdate(doc)
    }),
    CLOSE.malformed,
  ],
  'a value nested too deep': [
    upload(() => {
      const user = author('user')
      user.forge({ t: 'claim', k: 'free.a', op: 'set', src: 2, v: nested(65) })
      return user.take()
    }),
    CLOSE.malformed,
  ],
  'a text frame': [(end) => end.ws.send('hello'), CLOSE.malformed],
  'an invalid frame': [(end) => end.ws._socket.write(Buffer.from([0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0])), 1002],
  'a message over the limit': [(end) => end.send(new Uint8Array(100_001)), 1009],
  'a later protocol': [
    (end) => end.send({ type: 'hello', hello: { ...HELLO, protocol: 2 } }),
    CLOSE.unsupportedVersion,
  ],
}

test.each(Object.entries(CASES))('%s: no acknowledgement, no change, and the server lives', async (_, [send, code]) => {
  const { url, server, errors } = await startServer({ limits: { messageBytes: 100_000 } })
  const [sender, bystander] = [await joined(url), await joined(url)]
  send(sender)
  expect(await sender.next('ack')).toMatchObject({ code })
  expect(await storedEntries(server)).toEqual({})
  expect(await bystander.upload(updates().first)).toMatchObject({ seq: 1 })
  expect(bystander.types()).toEqual(['welcome', 'reply', 'ack'])
  expect(errors).toEqual([])
})

test('a message of an unknown type is ignored', async () => {
  const end = await joined((await startServer()).url)
  end.send(Uint8Array.of(120, 1, 2, 3))
  expect(await end.ping()).toMatchObject({ type: 'pong' })
})

test('a space may have any printable name, and no other', async () => {
  const { url, server } = await startServer()
  for (const space of ['a/b?c#d %', '../../etc', '日本 🙂']) {
    await (await joined(url, undefined, { space })).upload(updates().first)
    expect(await storedEntries(server, space)).toEqual({ city: 'Lisbon' })
  }
  for (const space of ['', 'a\0b', 'a\nb', 'x'.repeat(1025)])
    expect(await (await dial(url, { space })).next('welcome')).toMatchObject({ code: CLOSE.malformed })
})
