import { handoff, openMemory } from 'factweave'
import { openThread } from 'factweave/prompt'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { CONSOLIDATED, defineSchema, fact, replicaOf } from '../../packages/core/index.js'
import { startServer } from '../support/server.js'
import { schema } from './devices.js'
import { failure, httpClient } from './http-client.js'

/** Sends what an offline device wrote, which is how anything but a claim or a note travels over HTTP. */
const handing =
  (write, { actor = 'agent', timeoutMs = 10_000 } = {}) =>
  async (api) => {
    const memory = await openMemory({
      onError() {},
      schema,
      space: 'u1',
      source: 'stated',
      actor,
      url: new URL(api.base).origin,
    })
    onTestFinished(() => memory.close())
    memory.disconnect()
    write(memory)
    return api.post('pack', { handoff: handoff(memory), timeoutMs })
  }

const setting =
  (key, source = 'stated') =>
  (api) =>
    api.set(key, 'x', { source })
const note = (source) => (api) => api.post('notes', { text: 'hello', source })
const erasing = (target) => (api) => api.post('erase', target)
const scopedWrite = handing((memory) =>
  replicaOf(memory)
    .scoped('tools', defineSchema({ a: fact(z.string()) }))
    .commit((draft) => draft.set('a', 'x')),
)
const consolidation = handing((memory) =>
  replicaOf(memory).commit((draft) => draft.record(CONSOLIDATED, {}, { topic: 'n1' })),
)
const message = handing((memory) => openThread(memory, 't1').append({ role: 'user', content: 'Hello' }))

test.each([
  ['spaces, to write', { spaces: ['u*'] }, { spaces: ['u2'] }, setting('city')],
  ['spaces, to read facts', { readOnly: true }, { spaces: ['u2'] }, (api) => api.get('facts')],
  ['spaces, to read history', { readOnly: true }, { spaces: ['u2'] }, (api) => api.get('history')],
  ['spaces, to pack', { readOnly: true }, { spaces: ['u2'] }, (api) => api.post('pack', {})],
  ['readOnly, to write', { readOnly: false }, { readOnly: true }, setting('city')],
  ['readOnly, to note', {}, { readOnly: true }, note('stated')],
  ['readOnly, to erase', { erase: true }, { erase: true, readOnly: true }, erasing({ key: 'pref.tea' })],
  ['readOnly, to hand off', {}, { readOnly: true }, handing((memory) => memory.set('city', 'x'))],
  ['writeKeys', { writeKeys: ['pref.*'] }, { writeKeys: ['city'] }, setting('pref.a')],
  ['readOnlyKeys', { readOnlyKeys: ['city'] }, { readOnlyKeys: ['pref.*'] }, setting('pref.a')],
  ['maxSource', { maxSource: 'observed' }, { maxSource: 'inferred' }, setting('city', 'observed')],
  ['maxSource, to note', { maxSource: 'observed' }, { maxSource: 'inferred' }, note('observed')],
  ['maxSource, to hand off', {}, { maxSource: 'inferred' }, handing((memory) => memory.set('city', 'x'))],
  ['notes', { writeKeys: ['city'], notes: true }, { notes: false }, note('stated')],
  ['scopes', { scopes: ['tools'] }, { scopes: ['other'] }, scopedWrite],
  ['consolidate', { writeKeys: ['city'], consolidate: true }, { consolidate: false }, consolidation],
  ['threads', { writeKeys: ['city'], threads: true }, { threads: false }, message],
  ['erase', { erase: true }, {}, erasing({ key: 'pref.tea' })],
  ['erase, of a space', { erase: true }, { erase: true, writeKeys: ['city'] }, erasing({ space: 'u1' })],
  [
    'erase, within keys',
    { erase: true, writeKeys: ['pref.*'] },
    { erase: true, writeKeys: ['city'] },
    erasing({ key: 'pref.tea' }),
  ],
])('%s: one grant allows and another denies', async (_name, allowing, denying, act) => {
  const { url, token } = await startServer({ auth: true })
  const as = async (grant) => httpClient(url, 'u1', await token({ actor: 'agent', spaces: ['u1'], ...grant }))
  const owner = await as({ actor: 'owner' })
  await owner.set('pref.tea', 'like')
  const before = (await owner.post('pack', {})).text

  expect(await act(await as(denying))).toMatchObject({ status: 403 })
  expect((await owner.post('pack', {})).text).toBe(before)
  expect(await act(await as(allowing))).toMatchObject({ status: 200 })
})

test("relay: only a grant that has it brings in another actor's writes", async () => {
  const { url, token } = await startServer({ auth: true })
  const as = async (relay) => httpClient(url, 'u1', await token({ actor: 'agent', spaces: ['u1'], relay }))
  const relaying = (timeoutMs) => handing((memory) => memory.set('city', 'Lisbon'), { actor: 'phone', timeoutMs })
  expect((await relaying(300)(await as(false))).status).toBeGreaterThan(400)
  expect(await (await as(false)).values()).toEqual({})
  expect((await relaying(10_000)(await as(true))).status).toBe(200)
  expect((await (await as(false)).get('history')).entries).toMatchObject([{ actor: 'phone' }])
})

test("actor: a write is in the token's name, and can name no other", async () => {
  const { url, token } = await startServer({ auth: true })
  const api = httpClient(url, 'u1', await token({ actor: 'agent', spaces: ['u1'] }))
  expect(await api.set('city', 'x', { actor: 'phone' })).toMatchObject(failure(400, 'invalid_argument'))
  await api.set('city', 'x')
  expect((await api.get('history')).entries).toMatchObject([{ actor: 'agent', claims: [{ actor: 'agent' }] }])
})

test('a token that is missing, damaged, in the URL, expired or revoked is turned away', async () => {
  const { url, token, server } = await startServer({ auth: true })
  const grant = { actor: 'agent', spaces: ['u1'] }
  const good = await token({ ...grant, tokenId: 't1' })
  const read = (bearer, query = {}) => httpClient(url, 'u1', bearer).get('facts', query)
  expect((await read(good)).status).toBe(200)
  const expired = await token({ ...grant, expiresAt: Date.now() - 5000 })
  const answers = [
    await read(undefined),
    await read(`${good}x`),
    await read(undefined, { token: good }),
    await read(expired),
  ]
  await server.revoke({ tokenId: 't1' })
  for (const answer of [...answers, await read(good)]) expect(answer).toMatchObject(failure(401, 'unauthorized'))
})

test("a hook sees a request's cookies, unless a foreign page made it", async () => {
  const authenticate = ({ headers }) => (headers?.cookie === 'id=1' ? { actor: 'web', spaces: ['u1'] } : undefined)
  const { url } = await startServer({ auth: { authenticate }, origins: ['https://app.example'] })
  const from = (origin) => httpClient(url).get('facts', {}, { cookie: 'id=1', origin })
  expect((await from('https://app.example')).status).toBe(200)
  expect((await from('https://other.example')).status).toBe(401)
})
