import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { json } from 'node:stream/consumers'
import { memoryStore } from 'factweave/server'
import { expect, onTestFinished, test } from 'vitest'
import { startServer } from '../support/server.js'
import { device } from './devices.js'
import { failure, httpClient } from './http-client.js'

/** `fetch` would not send a Host header of our choosing. The connection still goes to `url`. */
async function raw(url: string, options = {}, body = undefined) {
  const [response] = await once(request(url.replace(/^ws/, 'http'), options).end(body), 'response')
  return response.resume()
}

test.each(['/v1/spaces/u1/facts', '/metrics'])(
  'with auth off, %s refuses foreign origins and rebound hosts',
  async (path) => {
    const { url } = await startServer({ metrics: true })
    const statusWith = async (headers) => (await raw(url + path, { headers })).statusCode
    for (const headers of [{}, { origin: 'http://localhost:5173' }, { host: 'localhost:1' }])
      expect(await statusWith(headers)).toBe(200)
    for (const headers of [
      { origin: 'https://other.example' },
      { origin: 'null' },
      { origin: 'http://localhost.other.example' },
      { host: 'other.example' },
      { host: '127.0.0.1.other.example', origin: 'http://127.0.0.1.other.example' },
    ])
      expect(await statusWith(headers)).toBe(403)
  },
)

test("in an app's own server, it takes a body that the app has already parsed", async () => {
  const { server } = await startServer({ path: '/memory' })
  const app = createServer(async (request, response) => {
    if (request.method === 'POST') request.body = await json(request)
    if (!server.handleRequest(request, response)) response.writeHead(418).end()
  })
  await once(app.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => app.close().closeAllConnections())
  const url = `http://127.0.0.1:${app.address().port}`
  const api = httpClient(`${url}/memory`)
  await api.set('city', 'Lisbon')
  expect(await api.values()).toEqual({ city: 'Lisbon' })
  expect((await raw(`${url}/healthz`)).statusCode).toBe(418)
})

test('an idle connection outlasts the minute for which a proxy may reuse it', async () => {
  expect((await raw(`${(await startServer()).url}/healthz`)).headers['keep-alive']).toBe('timeout=75')
})

test('only trusted origins may read answers', async () => {
  const { url } = await startServer({ auth: true, origins: ['https://app.example'] })
  const allowed = async (origin) => {
    const { headers } = await raw(`${url}/v1/spaces/u1/write`, { method: 'OPTIONS', headers: { origin } })
    return [headers['access-control-allow-origin'], headers['access-control-allow-credentials']]
  }
  expect(await allowed('https://app.example')).toEqual(['https://app.example', 'true'])
  expect(await allowed('https://other.example')).toEqual([undefined, undefined])
})

test("a hook's failure, which the answer hides, reaches onError", async () => {
  const { url, errors } = await startServer({ auth: { authenticate: () => Promise.reject(new Error('down')) } })
  expect(await httpClient(url).get('facts')).toMatchObject(failure(503, 'callback_failed'))
  expect(errors).toMatchObject([{ code: 'callback_failed', cause: { message: 'down' } }])
})

test('a write that names another kind than its key has is refused', async () => {
  const api = httpClient((await startServer()).url)
  await api.set('best', 9)
  expect(await api.write([{ op: 'set', key: 'best', value: 1, kind: 'max' }])).toMatchObject(failure(422, 'wrong_kind'))
  expect(await api.values()).toEqual({ best: 9 })
})

test('a bad request gets an error that names the cause, and stores nothing', async () => {
  const { url } = await startServer({ limits: { messageBytes: 100_000 } })
  const api = httpClient(url)
  const deep = `{"source":"stated","writes":[{"op":"set","key":"a","value":${'['.repeat(20_000)}${']'.repeat(20_000)}}]}`
  const cases = [
    [api.post('write', '{"writes":'), 400, /not JSON/],
    [api.post('write', Uint8Array.of(0x22, 0xff, 0x22)), 400, /UTF-8/],
    [api.post('write', '[]'), 400, /expected object/],
    [api.post('write', {}, { 'content-type': 'text/plain' }), 415, /application\/json/],
    [api.post('write', { writes: [{ op: 'set', key: 'a', value: 1 }] }), 400, /source/],
    [api.write([{ op: 'put', key: 'a' }]), 400, /writes\.0\.op/],
    [api.write([{ op: 'set', key: 'a' }]), 400, /writes\.0\.value/],
    [api.set('a', 1, { confidance: 1 }), 400, /confidance/],
    [api.set('a', 1, { saidAt: '01/02/2024' }), 400, /saidAt/],
    [api.set('a', 1, { basedOn: 'yesterday' }), 400, /not a version/],
    [api.set('a', 'x'.repeat(100_000)), 413, /100000 bytes/],
    [api.post('write', deep), 413, /64/],
    [api.post('pack?minSeq=3', {}), 400, /in the body/],
    [api.get('facts', { limit: 'ten' }), 400, /limit/],
    [api.get('facts', 'prefix=a&prefix=b'), 400, /once/],
    [api.get('facts', { constructor: 'x' }), 400, /constructor/],
    [api.get('write'), 405, /POST/],
    [api.get('nothing'), 404, /facts/],
  ]
  for (const [answer, status, message] of cases)
    expect(await answer).toMatchObject({ status, error: { message: expect.stringMatching(message) } })
  expect((await raw(`${url}/v1/spaces/%E0%A4/facts`)).statusCode).toBe(400)
  const chunked = { method: 'POST', headers: { 'content-type': 'application/json', 'transfer-encoding': 'chunked' } }
  expect((await raw(`${api.base}/write`, chunked, ' '.repeat(200_000))).statusCode).toBe(413)
  expect(await api.get('facts')).toMatchObject({ facts: [], seq: 0 })
})

test("one space's flood is turned away, and another space is served", async () => {
  const { url } = await startServer({ limits: { connectionsPerSpace: 1 } })
  const api = httpClient(url)
  const phone = await device(url)
  const waiting = [api.post('pack', { minSeq: 1 }), api.post('pack', { minSeq: 1 })]
  expect(await Promise.race(waiting)).toMatchObject(failure(429, 'limit_exceeded'))
  expect((await httpClient(url, 'u2').set('a', 1)).status).toBe(200)
  phone.set('city', 'Lisbon')
  expect((await Promise.all(waiting)).map(({ status }) => status).sort()).toEqual([200, 429])
})

test('a failing store gives 503 and fails readiness but not health, and the server recovers', async () => {
  const inner = memoryStore()
  const broken = new Set()
  const failing =
    (name) =>
    (...args) =>
      broken.has(name) ? Promise.reject(new Error('/srv/disk is full')) : inner[name](...args)
  const store = { ...inner, read: failing('read'), write: failing('write'), revocations: failing('revocations') }
  const { url } = await startServer({ store, data: undefined })
  const api = httpClient(url)
  const probes = async () => [(await raw(`${url}/healthz`)).statusCode, (await raw(`${url}/readyz`)).statusCode]
  const step = () => api.write([{ op: 'increment', key: 'steps' }], { idempotencyKey: 'once' })
  expect(await probes()).toEqual([200, 200])

  broken.add('write')
  for (const answer of [await step(), await step()]) {
    expect(answer).toMatchObject(failure(503, 'storage_failed'))
    expect(answer.error.message).not.toContain('/srv')
  }
  expect(await api.values()).toEqual({})
  broken.add('read').add('revocations')
  expect(await probes()).toEqual([200, 503])
  expect(await httpClient(url, 'u2').get('facts')).toMatchObject(failure(503, 'storage_failed'))

  broken.clear()
  expect((await step()).status).toBe(200)
  expect(await api.values()).toEqual({ steps: 1 })
  expect(await httpClient(url, 'u2').values()).toEqual({})
  expect(await probes()).toEqual([200, 200])
})
