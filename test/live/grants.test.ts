import { startReply } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { MESSAGE_TYPES } from '../../packages/protocol/index.js'
import { ROUTES } from '../../packages/server/http/routes.js'
import { failure, httpClient } from '../ops/http-client.js'
import { dial, joined } from '../server/devices.js'
import { startServer } from '../support/server.js'
import { call, chatOn, said, shows, streamed, workerOn } from './support.js'

const thread = 'chat'
const message = { role: 'assistant', content: 'Here' }

/** The least that may answer, and the ways to fall short of it. */
const ANSWERS = { spaces: ['u1'], writeKeys: [], threads: true }
const CANNOT_ANSWER = [{ threads: false }, { readOnly: true }, { writeKeys: ['city'] }, { maxSource: 'inferred' }]
const ELSEWHERE = { spaces: ['u2'], private: true }

async function asked() {
  const started = await startServer({ auth: true })
  const { url, token } = started
  const phone = await chatOn(url, { auth: await token() })
  await phone.thread.ask('Where?').receipt.synced()
  const apiFor = async (grant, space = 'u1') => httpClient(url, space, await token({ actor: 'bot', ...grant }))
  const wireFor = async (grant, space = 'u1') => {
    const end = await joined(url, await token({ actor: 'bot', ...grant }), { space })
    let last = 0
    const notes = (id) => end.messages.filter((one) => one.type === 'live' && one.id === id).map(({ live }) => live)
    const ask = async (live) => {
      const id = ++last
      end.send({ type: 'live', id, live })
      await expect.poll(() => notes(id)).toHaveLength(1)
      return notes(id)[0]
    }
    return Object.assign(end, { ask, news: () => notes(0) })
  }
  return { ...started, phone, seen: phone.thread, apiFor, wireFor }
}

describe('HTTP', () => {
  /** test/ops/http-grants.test.ts has these. */
  const OF_FACTS = ['POST write', 'POST notes', 'GET facts', 'GET history', 'POST erase', 'POST pack']
  /** test/deletion/operations.test.ts has these. */
  const OF_SPACES = ['POST delete', 'POST reopen']
  const READS = {
    'GET notes': {},
    'POST search': { query: 'where' },
    'GET threads': {},
    'GET messages': { thread },
    'GET events': { thread },
  }
  const WRITES = {
    'POST threads': { thread, title: 'Dinner' },
    'POST messages': { thread, message },
    'POST ask': { thread, content: 'When?' },
    'POST turn': { thread, action: 'stop' },
    'POST lease': { thread },
    'POST prepare': { thread },
  }
  const UNDER_LEASE = {
    'POST prepare': {},
    'POST stream': { pieces: ['Try'] },
    'POST step': { message: call('a') },
    'POST finish': { message },
  }

  test('every route has a case', () => {
    const cases = [...OF_FACTS, ...OF_SPACES, ...Object.keys({ ...READS, ...WRITES, ...UNDER_LEASE })]
    expect(ROUTES.map(({ method, name }) => `${method} ${name}`).sort()).toEqual(cases.sort())
  })

  test.each(Object.entries(READS))('%s needs a grant for the space', async (route, fields) => {
    const { url, token } = await asked()
    const [method, name] = route.split(' ')
    const statusFor = async (grant) => {
      const headers = { 'content-type': 'application/json', authorization: grant ? `Bearer ${await token(grant)}` : '' }
      const [query, body] = method === 'GET' ? [`?${new URLSearchParams(fields)}`] : ['', JSON.stringify(fields)]
      const response = await fetch(`${httpClient(url).base}/${name}${query}`, { method, headers, body })
      await response.body.cancel()
      return response.status
    }
    const grants = [undefined, ELSEWHERE, { spaces: ['u1'], readOnly: true, threads: false }]
    expect(await Promise.all(grants.map(statusFor))).toEqual([401, 403, 200])
  })

  test.each([
    ...Object.entries(WRITES).map((one) => [...one, false]),
    ...Object.entries(UNDER_LEASE).map((one) => [...one, true]),
  ])('%s needs the right "threads" (%#)', async (route, fields, isLeased) => {
    const { apiFor, phone, seen, errors } = await asked()
    const api = await apiFor(ANSWERS)
    const body = { ...fields, reply: isLeased ? (await api.post('lease', { thread })).reply : undefined }
    const { seq } = await api.get('facts')
    for (const grant of [...CANNOT_ANSWER, ELSEWHERE])
      expect(await (await apiFor(grant)).post(route.slice(5), body)).toMatchObject(failure(403, 'forbidden'))
    await phone.memory.sync()
    expect([(await api.get('facts')).seq, streamed(seen)]).toEqual([seq, ''])
    expect([(await api.post(route.slice(5), body)).status, errors]).toEqual([200, []])
  })

  test("one actor can do nothing with another's reply", async () => {
    const { apiFor, seen } = await asked()
    const [holder, other] = [await apiFor({}), await apiFor({ actor: 'other' })]
    const { reply } = await holder.post('lease', { thread })
    for (const [route, body] of [...Object.entries(UNDER_LEASE), ['POST finish', { error: 'No' }], ['POST finish', {}]])
      expect(await other.post(route.slice(5), { reply, ...body })).toMatchObject(failure(409, 'lease_lost'))
    await holder.post('stream', { reply, pieces: ['Mine'] })
    await expect.poll(() => seen.live).toMatchObject({ by: 'bot', parts: [{ text: 'Mine' }] })
    expect(await holder.post('finish', { reply, message })).toMatchObject({ status: 200 })
    await shows(seen, ['Where?', 'Here'])
  })

  test('a reply is worth nothing in another space, which shows none of it', async () => {
    const { apiFor, seen } = await asked()
    const [holder, stranger] = [await apiFor({}), await apiFor(ELSEWHERE, 'u2')]
    const { reply } = await holder.post('lease', { thread })
    await holder.post('stream', { reply, pieces: ['Mine'] })
    for (const [route, body] of Object.entries(UNDER_LEASE))
      expect((await stranger.post(route.slice(5), { reply, ...body })).status).toBe(409)
    expect(await stranger.get('messages', { thread })).toEqual({ status: 200, messages: [], hasEarlier: false })
    expect([(await stranger.get('threads')).threads, (await stranger.post('search', { query: 'where' })).hits]).toEqual(
      [[], []],
    )
    await holder.post('stream', { reply, n: 1, pieces: [' still'] })
    await expect.poll(() => streamed(seen)).toBe('Mine still')
  })
})

describe('the socket', () => {
  const name = { thread, lease: 'l1' }
  const take = { op: 'take', ...name, turn: 't', ms: 60_000 }
  const renew = { op: 'renew', ...name }
  const release = { op: 'release', ...name, isDone: true }
  const stream = (text, n = 0) => ({
    op: 'stream',
    ...name,
    frame: { n, body: { step: 0, parts: [{ type: 'text', text }] } },
  })
  const FORBIDDEN = { error: { code: 'forbidden' } }

  test.each([
    ['take', take, { tries: 1 }],
    ['renew', renew, { tries: 1 }],
    ['release', release, {}],
    ['stream', stream('Try'), {}],
  ])('%s needs the right "threads"', async (op, request, answer) => {
    const { wireFor, seen } = await asked()
    const holder = await wireFor(ANSWERS)
    if (op !== 'take') await holder.ask(take)
    const denied = op === 'stream' ? stream('Denied') : { ...request, ...(op === 'take' && { lease: 'l2' }) }
    for (const grant of CANNOT_ANSWER) expect(await (await wireFor(grant)).ask(denied)).toMatchObject(FORBIDDEN)
    if (op !== 'take') expect(await holder.ask(renew)).toEqual({ tries: 1 })
    expect(await holder.ask(request)).toEqual(answer)
    expect(await holder.ask(renew)).toEqual(op === 'release' ? {} : { tries: 1 })
    await expect.poll(() => streamed(seen)).toBe(op === 'stream' ? 'Try' : '')
  })

  test('secret needs the right "private", and each space has its own', async () => {
    const { wireFor } = await asked()
    const secretFor = async (...who) => (await wireFor(...who)).ask({ op: 'secret' })
    for (const grant of [{}, { erase: true, relay: true }]) expect(await secretFor(grant)).toMatchObject(FORBIDDEN)
    const own = await secretFor({ private: true })
    expect(Buffer.from(own.secret, 'base64')).toHaveLength(32)
    expect(await secretFor({ private: true, actor: 'other' })).toEqual(own)
    expect((await secretFor(ELSEWHERE, 'u2')).secret).not.toBe(own.secret)
  })

  test('watch needs a grant for the space, and ends with it', async () => {
    const { url, token, server, wireFor } = await asked()
    const watch = { type: 'live', id: 1, live: { op: 'watch' } }
    const [reader, gone] = [await wireFor({ readOnly: true }), await wireFor({ actor: 'gone' })]
    const [holder, neighbour] = [await wireFor({}), await wireFor(ELSEWHERE, 'u2')]
    for (const end of [reader, gone, neighbour]) expect(await end.ask(watch.live)).toEqual({})
    await server.revoke({ actor: 'gone' })
    await expect.poll(() => gone.closed).toBeDefined()
    const [nameless, stranger] = [await dial(url), await dial(url)]
    nameless.send(watch)
    const refusal = stranger.join(await token(ELSEWHERE))
    stranger.send(watch)
    await holder.ask(take)
    await holder.ask(stream('Try'))
    await expect.poll(() => JSON.stringify(reader.news())).toContain('Try')
    await Promise.all([neighbour.ping(), refusal, nameless.next('live')])
    expect([gone.news(), neighbour.news()]).toEqual([[], []])
    expect([...nameless.types(), ...stranger.types()]).not.toContain('live')
  })

  test.each([
    ['another actor', [{ actor: 'other' }]],
    ['the same actor in another space', [ELSEWHERE, 'u2']],
  ])('%s cannot renew, release or stream under a lease', async (_, who) => {
    const { wireFor, seen } = await asked()
    const [holder, other] = [await wireFor({}), await wireFor(...who)]
    await holder.ask(take)
    for (const request of [renew, stream('Forged'), { ...release, isDone: false }, release, ...(who[1] ? [] : [take])])
      expect(await other.ask(request)).toEqual({})
    expect(await holder.ask(renew)).toEqual({ tries: 1 })
    await holder.ask(stream('Mine'))
    await expect.poll(() => seen.live).toMatchObject({ status: 'answering', by: 'bot', parts: [{ text: 'Mine' }] })
  })

  test('malformed requests and frames harm nothing', async () => {
    const { server, wireFor, seen, errors } = await asked()
    const end = await wireFor({})
    for (const request of [
      {},
      { op: 'constructor', ...name },
      { op: 'take' },
      ...[0, 1e9, '1000', null].map((ms) => ({ ...take, ms })),
      ...['', 7, 'x'.repeat(100_000)].flatMap((bad) =>
        ['thread', 'lease', 'turn'].map((key) => ({ ...take, [key]: bad })),
      ),
      { ...release, isDone: 'yes' },
      ...[undefined, [], { n: 0.5 }, { n: '0' }].map((frame) => ({ ...stream(''), frame })),
    ])
      expect(await end.ask(request)).toMatchObject({ error: { code: 'invalid_argument' } })

    await end.ask(take)
    const parts = [null, 7, { type: 'text' }, { type: 'tool-call', id: 'a' }, { type: 'text', text: 'Sound' }]
    const bodies = [
      { lease: 'l1', key: 7 },
      undefined,
      null,
      'x',
      { step: 'x', parts },
      { step: 0, parts: 7 },
      { step: 0, parts },
    ]
    for (const [at, body] of bodies.entries()) await end.ask({ op: 'stream', ...name, frame: { n: at - 1, body } })
    await expect.poll(() => streamed(seen)).toBe('Sound')
    await end.ask(release)

    for (const text of ['{', 'null', '[]']) {
      const garbled = await wireFor({})
      garbled.send(Uint8Array.of(MESSAGE_TYPES.live, 1, text.length, ...Buffer.from(text)))
      await expect.poll(() => garbled.closed).toBeDefined()
    }
    await (await startReply((await workerOn(server)).thread)).finish(message)
    await expect.poll(() => [said(seen), seen.live, errors]).toEqual([['Where?', 'Here'], undefined, []])
  })
})
