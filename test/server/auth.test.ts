import { once } from 'node:events'
import { statSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { loadSecret, memoryStore, signToken } from 'factweave/server'
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose'
import { expect, onTestFinished, test } from 'vitest'
import { CLOSE } from '../../packages/protocol/index.js'
import { withCode } from '../support/local-memory.js'
import { SECRET, startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { author, dial, HELLO, joined, storedEntries } from './devices.js'
import { plainAuth, settle, virtualHub } from './virtual-hub.js'

const GRANT = { actor: 'user', spaces: ['u1'] }
const claims = (more) => ({ sub: 'user', exp: Date.now() / 1000 + 60, factweave: { spaces: ['u1'] }, ...more })
const signed = (more) => new SignJWT(claims(more)).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.from(SECRET))
const start = (options) => startServer({ store: memoryStore(), ...options })
const outcome = async (url, token, options) => (await joined(url, token, options)).closed?.code ?? 'let in'

function write() {
  const user = author('user')
  user.set('city', 'Lisbon')
  return user.take()
}

test.each([
  ['no token', () => undefined, CLOSE.unauthorized],
  ['noise', () => 'a.b.c', CLOSE.unauthorized],
  ['another secret', () => signToken(GRANT, { secret: 'x'.repeat(32) }), CLOSE.unauthorized],
  ['no signature', () => new UnsecuredJWT(claims()).encode(), CLOSE.unauthorized],
  ['no expiry', () => signed({ exp: undefined }), CLOSE.unauthorized],
  ['no grant', () => signed({ factweave: undefined }), CLOSE.unauthorized],
  ['a misspelt limit', () => signed({ factweave: { spaces: ['u1'], readonly: true } }), CLOSE.unauthorized],
  ["the server's actor", () => signed({ sub: 'factweave:server' }), CLOSE.unauthorized],
  ['an expired token', () => signToken(GRANT, { secret: SECRET, expiresInMs: -1 }), CLOSE.tokenExpired],
  ['another space', () => signed({ factweave: { spaces: ['u2'] } }), CLOSE.forbidden],
])('with %s, nothing is read or written', async (_, make, code) => {
  const { url, server, events } = await start({ auth: true })
  const token = await make()
  const end = await dial(url)
  void end.join(token)
  expect(await end.upload(write())).toMatchObject({ code })
  expect([end.messages, await storedEntries(server)]).toEqual([[], {}])
  expect(JSON.stringify([events, end.closed])).not.toContain(token ?? SECRET)
})

test('a token is taken from a header, and never from the URL', async () => {
  const { url, token } = await start({ auth: true })
  const jwt = await token()
  expect(await outcome(url, undefined, { headers: { authorization: `Bearer ${jwt}` } })).toBe('let in')
  expect(await outcome(`${url}/u1?token=${jwt}&`, undefined)).toBe(CLOSE.unauthorized)
})

test('a key set is given or fetched, with its issuer and audience; one that is down is a reason to retry', async () => {
  const { publicKey, privateKey } = await generateKeyPair('ES256')
  const jwks = { keys: [await exportJWK(publicKey)] }
  const sign = (more) =>
    new SignJWT(claims({ iss: 'us', aud: 'memory', ...more })).setProtectedHeader({ alg: 'ES256' }).sign(privateKey)
  const issuer = createServer((request, response) =>
    response.writeHead(request.url === '/keys' ? 200 : 500).end(JSON.stringify(jwks)),
  )
  onTestFinished(() => void issuer.close().closeAllConnections())
  await once(issuer.listen(0, '127.0.0.1'), 'listening')
  const at = (path) => `http://127.0.0.1:${issuer.address().port}${path}`

  for (const keys of [jwks, at('/keys')]) {
    const { url } = await start({ auth: { jwks: keys, issuer: 'us', audience: 'memory' } })
    expect(await outcome(url, await sign())).toBe('let in')
    for (const token of [await sign({ iss: 'them' }), await sign({ aud: 'mail' }), await signed()])
      expect(await outcome(url, token)).toBe(CLOSE.unauthorized)
  }
  const { url, errors } = await start({ auth: { jwks: at('/down') } })
  expect([await outcome(url, await sign()), errors]).toMatchObject([CLOSE.unavailable, [{ code: 'connection_failed' }]])
})

test("the hook sees cookies only from the server's own origin and those listed", async () => {
  const authenticate = ({ headers }) => (headers?.cookie === 'id=1' ? GRANT : undefined)
  const { url } = await start({ auth: { authenticate }, origins: ['https://app.example'] })
  const from = (origin) => outcome(url, undefined, { origin, headers: { cookie: 'id=1' } })
  expect([await from('https://app.example'), await from(url.replace('ws', 'http'))]).toEqual(['let in', 'let in'])
  expect([await from('https://evil.example'), await from('null')]).toEqual([CLOSE.unauthorized, CLOSE.unauthorized])
})

test('a hook that throws lets nobody in and ends no session; one that changes its mind does', async () => {
  let answer = () => GRANT
  const { joined, clock, eventsOf } = virtualHub({ auth: { authenticate: ({ token }) => answer(token) } })
  const open = await joined('t')
  answer = (token) => {
    throw new Error(`no row for ${token}`)
  }
  expect((await joined('private-token')).closed.code).toBe(CLOSE.unavailable)
  expect(eventsOf('error')[0].error.message).not.toContain('private-token')
  await clock.advance(65_000)
  expect(open.closed).toBeUndefined()
  answer = () => undefined
  await clock.advance(65_000)
  expect(open.closed.code).toBe(CLOSE.tokenExpired)
})

test('a token stops working on an open connection when it expires, unless a hello has refreshed it', async () => {
  const { hub, joined, clock } = virtualHub({ auth: plainAuth })
  const token = (ms) => JSON.stringify({ actor: 'user', expiresAt: clock.now() + ms })
  const [idle, refreshed] = [await joined(token(1000)), await joined(token(1000))]
  refreshed.send({ type: 'hello', hello: { ...HELLO, token: token(5000) } })
  expect((await refreshed.next('welcome')).welcome).toMatchObject({ actor: 'user', expiresInMs: 5000, relay: false })
  await clock.advance(1000)
  expect([idle.closed.code, refreshed.closed]).toEqual([CLOSE.tokenExpired, undefined])
  // Even before its timer has run.
  clock.jump(4000)
  expect(await refreshed.upload(write())).toMatchObject({ code: CLOSE.tokenExpired })
  expect(await storedEntries(hub)).toEqual({})
})

test.each([
  [{ tokenId: 't1' }, [true, false, false]],
  [{ actor: 'user' }, [true, true, false]],
  [{ actor: 'user', space: 'u2' }, [false, true, false]],
  [{ space: 'u1' }, [true, false, true]],
])('revoking %o ends just those connections, on another node too, and for good', async (target, ended) => {
  const { hub, store, clock } = virtualHub({ auth: plainAuth })
  const other = virtualHub({ auth: plainAuth, store: store.reopen(), clock })
  const token = (actor, tokenId) => JSON.stringify({ actor, tokenId, issuedAt: clock.now() })
  const logins = [[token('user', 't1')], [token('user', 't2'), 'u2'], [token('agent', 't3')]]
  const ends = await Promise.all(logins.map((login) => other.joined(...login)))
  await hub.revoke(target)
  await settle()
  expect(ends.map((end) => end.closed?.code === CLOSE.tokenExpired)).toEqual(ended)

  await clock.advance(1)
  const restarted = virtualHub({ auth: plainAuth, store: store.reopen(), clock })
  const again = await Promise.all(logins.map((login) => restarted.joined(...login)))
  expect(again.map((end) => end.closed?.code === CLOSE.unauthorized)).toEqual(ended)
  expect((await restarted.joined(token('user', 'new'))).closed).toBeUndefined()
  await expect(hub.revoke({})).rejects.toThrow(withCode('invalid_argument'))
})

test('before its first message, a connection may send only a little', async () => {
  const end = await dial((await start({ auth: true })).url)
  end.send(new Uint8Array(3_000_000))
  expect(await end.next('welcome')).toMatchObject({ code: 1006 })
})

test('with auth off, only loopback is bound, and foreign pages and host names are refused', async () => {
  const { url, server } = await start({ origins: ['https://app.example'] })
  for (const origin of ['http://localhost:5173', 'http://127.0.0.1:3000', 'https://app.example'])
    expect(await outcome(url, undefined, { origin })).toBe('let in')
  for (const origin of [
    'https://evil.example',
    'http://localhost.evil.example',
    'http://127.0.0.1.evil.example',
    'null',
  ])
    await expect(dial(url, { origin })).rejects.toThrow('403')
  await expect(dial(url, { headers: { host: 'rebound.example' } })).rejects.toThrow('403')
  await expect(server.listen({ host: '0.0.0.0' })).rejects.toThrow(withCode('invalid_argument', /only on loopback/))
})

test('a data folder gets one private secret, however many ask at once', async () => {
  const dir = join(tempDir(), 'new')
  const secrets = await Promise.all([1, 2, 3, 4].map(() => loadSecret(dir)))
  expect(new Set([...secrets, await loadSecret(dir)]).size).toBe(1)
  expect(await loadSecret(tempDir())).not.toBe(secrets[0])
  expect(statSync(join(dir, 'secret')).mode & 0o077).toBe(0)
})
