import { once } from 'node:events'
import { createServer } from 'node:http'
import { FactweaveError } from 'factweave'
import { memoryStore } from 'factweave/server'
import { exportJWK, generateKeyPair, SignJWT } from 'jose'
import { describe, expect, onTestFinished, test } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { decodeMessage, encodeMessage } from '../../packages/protocol/index.js'
import { httpClient } from '../ops/http-client.js'
import { withCode } from '../support/local-memory.js'
import { SECRET, startServer } from '../support/server.js'
import { device, USER } from '../sync/devices.js'

const start = (options) => startServer({ store: memoryStore(), ...options })
const codesOf = (memory) => [...new Set(memory.errors.map(({ code }) => code))]
const WAIT = { timeoutMs: 20_000 }

/** Stands before a server, and loses the first frame of one type. The socket stays open, and all else passes. */
async function losing(type, url) {
  const proxy = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  const seen = { url: '', sockets: 0, lost: 0 }
  const passes = (data) => seen.lost > 0 || decodeMessage(new Uint8Array(data)).type !== type || !++seen.lost
  proxy.on('connection', (client, request) => {
    seen.sockets++
    const server = new WebSocket(url + request.url).on('error', () => {})
    const opened = new Promise((resolve) => server.on('open', resolve))
    client.on('message', (data) => passes(data) && opened.then(() => server.send(data)))
    server.on('message', (data) => passes(data) && client.send(data))
    client.on('close', () => server.terminate())
    server.on('close', (code, reason) => (code >= 4000 ? client.close(code, reason) : client.terminate()))
  })
  onTestFinished(() => proxy.close())
  await once(proxy, 'listening')
  return Object.assign(seen, { url: `ws://127.0.0.1:${proxy.address().port}` })
}

describe.each([
  ['no auth', false],
  ['a secret', true],
  ['a hook', { authenticate: ({ token }) => token && USER }],
])('with %s', (_, auth) => {
  // An `update` is a piece of a download that is too large for one frame.
  test.each(['hello', 'request', 'welcome', 'update', 'reply'])('a lost %s costs one socket', async (type) => {
    const { url, server, token } = await start({ auth })
    const options = { auth: auth ? await token(USER) : undefined }
    const laptop = await device({ url, ...options })
    for (const name of ['a', 'b', 'c']) laptop.set(`key.${name}`, name.repeat(100_000))
    await laptop.sync()
    const proxy = await losing(type, server.url)
    const phone = await device({ url: proxy.url, ...options })
    await phone.set('city', 'Lisbon').synced(WAIT)
    expect(phone.entries().map(([key]) => key)).toEqual(['city', 'key.a', 'key.b', 'key.c'])
    expect([proxy.lost, proxy.sockets, codesOf(phone)]).toEqual([1, 2, ['connection_failed']])
  })
})

describe('an auth function', () => {
  const offline = new TypeError('fetch failed')

  test('that has no network is a connection error, and is asked again', async () => {
    const { url, token } = await start({ auth: true })
    let calls = 0
    const phone = await device({ url, auth: () => (calls++ ? token(USER) : Promise.reject(offline)) })
    await phone.sync(WAIT)
    expect(phone.errors).toMatchObject([{ code: 'connection_failed', cause: offline }])
  })

  test('that has no network at a refresh leaves the socket open, and is asked again', async () => {
    // This server asks for a refresh at once, and yet never lets the first token run out.
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
    onTestFinished(() => server.close())
    await once(server, 'listening')
    const tokens = []
    let sockets = 0
    server.on('connection', (socket) => {
      sockets++
      socket.on('message', (data) => {
        const { hello } = decodeMessage(new Uint8Array(data))
        if (!hello) return
        const welcome = { protocol: 1, epoch: 'e', relay: true, expiresInMs: tokens.push(hello.token) > 1 ? 1e9 : 1 }
        socket.send(encodeMessage({ type: 'welcome', welcome, seq: 0, vector: new Map() }))
      })
    })
    let calls = 0
    const auth = () => (++calls === 2 ? Promise.reject(offline) : `token ${calls}`)
    const phone = await device({ url: `ws://127.0.0.1:${server.address().port}`, auth })
    await expect.poll(() => tokens).toEqual(['token 1', 'token 3'])
    expect([sockets, codesOf(phone)]).toEqual([1, ['connection_failed']])
  })

  test.each([
    ['throws unauthorized', () => Promise.reject(new FactweaveError('unauthorized', 'Signed out.'))],
    ['returns nothing', () => undefined],
    ['returns an empty token', () => ''],
  ])('that %s says that the user is signed out', async (_, auth) => {
    const phone = await device({ url: (await start({ auth: true })).url, auth })
    await expect.poll(() => codesOf(phone)).toEqual(['unauthorized'])
  })
})

const claims = (more) => ({ sub: 'user', exp: Date.now() / 1000 + 7200, factweave: { spaces: ['u1'] }, ...more })

async function signingKey(kid) {
  const { publicKey, privateKey } = await generateKeyPair('ES256')
  const sign = () => new SignJWT(claims()).setProtectedHeader({ alg: 'ES256', kid }).sign(privateKey)
  return { jwk: { ...(await exportJWK(publicKey)), kid }, sign }
}

/** A server that has just fetched its issuer's one key. */
async function withIssuer(kid) {
  const old = await signingKey(kid)
  const issuer = { keys: [old.jwk], status: 200, fetches: 0 }
  const http = createServer((_, response) => {
    issuer.fetches++
    response.writeHead(issuer.status).end(JSON.stringify({ keys: issuer.keys }))
  })
  onTestFinished(() => void http.close().closeAllConnections())
  await once(http.listen(0, '127.0.0.1'), 'listening')
  const { url } = await start({ auth: { jwks: `http://127.0.0.1:${http.address().port}` } })
  const statusFor = async (token) => (await httpClient(url, 'u1', token).get('facts')).status
  expect(await statusFor(await old.sign())).toBe(200)
  return { url, issuer, statusFor }
}

describe('a key set', () => {
  test.each([
    ['a new id', 'one', 'two', false],
    ['the same id', 'one', 'one', false],
    ['no id, beside the old key', undefined, undefined, true],
  ])('that rotates to a key with %s turns nobody away', async (_, before, after, keepsOld) => {
    const { url, issuer, statusFor } = await withIssuer(before)
    const key = await signingKey(after)
    issuer.keys = [...(keepsOld ? issuer.keys : []), key.jwk]
    const token = await key.sign()
    const [fixed, asking] = [await device({ url, auth: token }), await device({ url, auth: key.sign })]
    const [status] = await Promise.all([statusFor(token), fixed.sync(WAIT), asking.sync(WAIT)])
    expect([status, fixed.errors, asking.errors]).toEqual([200, [], []])
  })

  test.each([{ status: 500 }, { keys: [] }])('that answers %o for a while is waited for', async (fault) => {
    const { url, issuer, statusFor } = await withIssuer('one')
    const key = await signingKey('two')
    Object.assign(issuer, fault)
    const phone = await device({ url, auth: await key.sign() })
    expect(await statusFor(await key.sign())).toBe(503)
    await expect.poll(() => codesOf(phone)).toEqual(['connection_failed'])
    Object.assign(issuer, { status: 200, keys: [key.jwk] })
    await phone.sync(WAIT)
  })

  test('refuses tokens signed with other keys, and a crowd of them shares its fetches', async () => {
    const { url, issuer, statusFor } = await withIssuer('one')
    const keys = await Promise.all(Array.from({ length: 40 }, (_, index) => signingKey(index % 2 ? 'one' : `${index}`)))
    const tokens = await Promise.all(keys.map((key) => key.sign()))
    expect(new Set(await Promise.all(tokens.map(statusFor)))).toEqual(new Set([401]))
    expect(issuer.fetches).toBeLessThan(10)
    await expect((await device({ url, auth: tokens[0] })).sync(WAIT)).rejects.toThrow(withCode('unauthorized'))
  })
})

describe("an issuer's clock that is ahead", () => {
  const signed = (seconds, secret = SECRET) =>
    new SignJWT(claims({ nbf: Date.now() / 1000 + seconds }))
      .setProtectedHeader({ alg: 'HS256' })
      .sign(Buffer.from(secret))

  test('by 2 s stops nothing', async () => {
    const { url } = await start({ auth: true })
    for (const auth of [await signed(2), () => signed(2)]) await (await device({ url, auth })).sync(WAIT)
    expect((await httpClient(url, 'u1', await signed(2)).get('facts')).status).toBe(200)
  })

  test('by minutes is a reason to retry, and by an hour, or with another secret, is refused', async () => {
    const { url } = await start({ auth: true })
    const tokens = [await signed(240), await signed(3600), await signed(240, 'x'.repeat(32))]
    const answers = await Promise.all(tokens.map((token) => httpClient(url, 'u1', token).get('facts')))
    expect(answers.map(({ status }) => status)).toEqual([503, 401, 401])
    const phone = await device({ url, auth: tokens[0] })
    await expect.poll(() => phone.errors.length).toBeGreaterThan(1)
    expect([codesOf(phone), phone.errors[0].message]).toEqual([['connection_failed'], expect.stringContaining('nbf')])
  })
})
