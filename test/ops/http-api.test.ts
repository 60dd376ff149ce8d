import { readFileSync } from 'node:fs'
import { counter, defineSchema, handoff } from 'factweave'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { startServer } from '../support/server.js'
import { device, schema } from './devices.js'
import { failure, httpClient } from './http-client.js'

async function start(options = {}) {
  const started = await startServer(options)
  return { ...started, api: httpClient(started.url) }
}

describe.each([
  ['with a schema', { schema }],
  ['with no schema', {}],
])('%s', (_name, options) => {
  test('HTTP and devices read each other', async () => {
    const { api, url } = await start(options)
    const phone = await device(url)
    phone.add('todos', 'pack')
    await phone.increment('steps', 40).synced()
    const written = await api.write([
      { op: 'set', key: 'city', value: 'Lisbon' },
      { op: 'add', key: 'todos', value: 'move', source: 'observed' },
      { op: 'remove', key: 'todos', value: 'pack' },
      { op: 'increment', key: 'steps' },
    ])
    expect(written).toMatchObject({ status: 200, outranked: [], seq: expect.any(Number) })
    await phone.sync()
    expect(Object.fromEntries(phone.entries())).toEqual({ city: 'Lisbon', steps: 41, todos: ['move'] })
    expect((await api.get('facts', { key: 'todos', explain: true })).facts).toMatchObject([
      { key: 'todos', kind: 'set', value: ['move'], claims: [{ source: 'observed', commit: written.receipt }] },
    ])
  })

  test('a commit with one bad write stores nothing', async () => {
    const { api } = await start(options)
    await api.write([{ op: 'increment', key: 'steps', value: 2 }])
    const answer = await api.write([
      { op: 'set', key: 'city', value: 'Porto' },
      { op: 'add', key: 'steps', value: 'x' },
    ])
    expect(answer).toMatchObject(failure(422, 'wrong_kind'))
    expect(await api.values()).toEqual({ steps: 2 })
  })

  test('a guess is kept, and told that it lost', async () => {
    const { api } = await start(options)
    await api.set('city', 'Lisbon')
    expect(await api.set('city', 'Porto', { source: 'inferred' })).toMatchObject({ status: 200, outranked: ['city'] })
    expect(await api.values()).toEqual({ city: 'Lisbon' })
    expect((await api.get('history', { key: 'city' })).entries).toHaveLength(2)
  })

  test('a retry with an idempotency key counts once', async () => {
    const { api } = await start(options)
    const send = () => api.write([{ op: 'increment', key: 'steps', value: 5 }], { idempotencyKey: 'call-1' })
    const answers = await Promise.all([send(), send(), send()])
    expect(new Set(answers.map(({ status, receipt }) => `${status} ${receipt}`))).toEqual(
      new Set([`200 ${answers[0].receipt}`]),
    )
    expect(await api.values()).toEqual({ steps: 5 })
  })

  test('ifUnchanged is a compare-and-swap', async () => {
    const { api } = await start(options)
    await api.set('city', 'Lisbon')
    const { version } = await api.get('facts')
    const swap = (city) => api.set('city', city, { basedOn: version, ifUnchanged: true })
    expect((await swap('Porto')).status).toBe(200)
    expect(await swap('Faro')).toMatchObject(failure(409, 'stale_read'))
    expect(await api.set('city', 'Faro', { ifUnchanged: true })).toMatchObject(failure(400, 'invalid_argument'))
    expect(await api.values()).toEqual({ city: 'Porto' })
  })

  test('a note shows in packs until it is erased', async () => {
    const { api } = await start(options)
    const { noteId, receipt } = await api.post('notes', { text: 'I am moving to Braga', source: 'stated' })
    expect((await api.post('pack', { after: receipt })).text).toContain('Braga')
    expect(await api.post('erase', { message: noteId })).toMatchObject({ status: 200, records: { note: 1 } })
    expect((await api.post('pack', { query: 'Braga', tokenBudget: 100 })).text).not.toContain('Braga')
  })

  test('erase reaches history and devices, and a dry run changes nothing', async () => {
    const { api, url } = await start(options)
    await api.write(['a', 'b'].map((value) => ({ op: 'add', key: 'todos', value })))
    await api.set('city', 'Lisbon')
    const phone = await device(url)
    expect(await api.post('erase', { key: 'city', dryRun: true })).toEqual({
      status: 200,
      keys: ['city'],
      records: { claim: 1 },
    })
    expect(await api.values()).toHaveProperty('city')
    await api.post('erase', { key: 'city' })
    await api.post('erase', { key: 'todos', member: 'a' })
    expect(JSON.stringify(await api.get('history'))).not.toContain('Lisbon')
    await phone.sync()
    expect(phone.entries()).toEqual([['todos', ['b']]])
    for (const target of [{}, { space: 'u2' }, { space: 'u1', member: 'b' }, { key: 'todos', space: 'u1' }])
      expect(await api.post('erase', target)).toMatchObject(failure(400, 'invalid_argument'))
    await api.post('erase', { space: 'u1' })
    expect(await api.values()).toEqual({})
  })
})

test('a schema refuses unknown keys and bad values, and shows conflicts', async () => {
  const { api } = await start({ schema })
  expect(await api.set('cty', 'x')).toMatchObject(failure(422, 'unknown_key'))
  expect(await api.set('city', 5)).toMatchObject(failure(422, 'invalid_value'))
  const { version } = await api.get('facts')
  for (const plan of ['train', 'plane']) await api.set('plan', plan, { basedOn: version })
  expect(await api.get('facts')).toMatchObject({ facts: [], conflicts: [{ key: 'plan', claims: [{}, {}] }] })
  await api.write([{ op: 'resolve', key: 'plan', value: 'train' }])
  expect(await api.get('facts')).toMatchObject({ facts: [{ value: 'train' }], conflicts: [] })
})

test("a schema's invariants hold over HTTP, and requests leave no watcher behind", async () => {
  let checks = 0
  const invariants = { positive: (state) => ++checks > 0 && state.get('steps') >= 0 }
  const { api } = await start({ schema: defineSchema({ steps: counter() }, { invariants }) })
  const checksFor = async (value) => {
    checks = 0
    await api.write([{ op: 'increment', key: 'steps', value }])
    return checks
  }
  expect([await checksFor(1), await checksFor(1)]).toEqual(Array(2).fill(await checksFor(1)))
  expect(await api.write([{ op: 'increment', key: 'steps', value: -4 }])).toMatchObject(
    failure(409, 'invariant_broken'),
  )
})

test('with no schema, a new key takes the kind of its first write', async () => {
  const { api } = await start()
  await api.write([
    { op: 'set', key: 'best', value: 9, kind: 'max' },
    { op: 'set', key: 'pad', value: 'one\ntwo', kind: 'text' },
    { op: 'append', key: 'log', value: null },
    { op: 'set', key: 'gone', value: 1 },
    { op: 'retract', key: 'gone' },
  ])
  await api.set('best', 3)
  expect((await api.get('facts')).facts).toEqual([
    { key: 'best', kind: 'max', value: 9 },
    { key: 'log', kind: 'list', value: [null] },
    { key: 'pad', kind: 'text', value: 'one\ntwo' },
  ])
})

test('with no schema, reads follow a key whose kind changes', async () => {
  const { api, url } = await start()
  for (const guess of ['one', 'two']) await api.set('todos', guess, { source: 'inferred' })
  const packed = async () => (await api.post('pack', { query: 'todos', tokenBudget: 100 })).text
  expect([await api.values(), await packed()]).toEqual([{ todos: 'two' }, expect.stringContaining('two')])
  await (await device(url)).add('todos', 'move').synced()
  expect([await api.values(), await packed()]).toEqual([{ todos: ['move'] }, expect.stringContaining('move')])
})

test('odd names and values come back as they went in', async () => {
  const { url } = await start()
  const api = httpClient(url, 'a/b?c #é%')
  const value = '{"__proto__":{"constructor":"\\ud83d"}}'
  await api.post('write', `\ufeff{"source":"stated","writes":[{"op":"set","key":"12","value":${value}}]}`)
  expect(JSON.stringify((await api.values({ key: '12' }))[12])).toBe(value)
})

test('pages hold still at a version, and times can be asked for', async () => {
  const { api } = await start()
  await api.write(['a', 'b', 'c'].map((name) => ({ op: 'set', key: `pref.${name}`, value: 'old' })))
  await api.set('job', 'chef', { validFrom: '2020-01-01', validTo: '2021-01-01' })
  const { facts, next: cursor, version } = await api.get('facts', { prefix: 'pref.', limit: 2 })
  await api.set('pref.c', 'new')
  const rest = await api.get('facts', { prefix: 'pref.', limit: 2, cursor, version })
  expect([...facts, ...rest.facts].map(({ key, value }) => key + value)).toEqual([
    'pref.aold',
    'pref.bold',
    'pref.cold',
  ])
  expect(rest.next).toBeUndefined()
  expect(await api.values({ key: 'job' })).toEqual({})
  for (const asOf of ['2020-06-01', Date.UTC(2020, 5)])
    expect(await api.values({ key: 'job', asOf })).toEqual({ job: 'chef' })

  const first = await api.get('history', { limit: 2 })
  expect((await api.get('history', { cursor: first.next })).entries).toMatchObject([{ claims: [{}, {}, {}] }])
})

describe('pack', () => {
  test('waits for a write that is still on a device, or fails', async () => {
    const { api, url } = await start({ schema })
    const phone = await device(url)
    phone.disconnect()
    const { id } = phone.set('city', 'Lisbon')
    expect(await api.post('pack', { after: id, timeoutMs: 300 })).toMatchObject(failure(504, 'timeout'))
    const waiting = api.post('pack', { after: [id] })
    phone.connect()
    expect((await waiting).text).toContain('Lisbon')
  })

  test('takes a handoff with the socket down', async () => {
    const { api, url } = await start()
    const phone = await device(url)
    phone.disconnect()
    phone.set('city', 'Lisbon')
    expect((await api.post('pack', { handoff: handoff(phone) })).text).toContain('Lisbon')
    expect(await api.post('pack', { handoff: 'nonsense' })).toMatchObject(failure(400, 'malformed'))
  })

  test('honours minSeq, its epoch and the budget', async () => {
    const { api } = await start()
    await api.write(Array.from({ length: 150 }, (_, index) => ({ op: 'set', key: `k${index}`, value: 'some filler' })))
    const { seq, epoch, receipt } = await api.set('pet', 'a tortoise')
    const packed = await api.post('pack', { minSeq: seq, epoch, query: 'tortoise', tokenBudget: 40 })
    expect(packed).toMatchObject({ coveredSeq: seq, epoch, text: expect.stringContaining('tortoise') })
    expect([packed.omitted.length, packed.omittedCount > 140]).toEqual([100, true])
    expect(await api.post('pack', { minSeq: seq + 1, timeoutMs: 300 })).toMatchObject(failure(504, 'timeout'))
    expect(await api.post('pack', { minSeq: seq, epoch: 'old' })).toMatchObject(failure(409, 'stale_read'))
    expect(await api.post('pack', { after: receipt, tokenBudget: 1 })).toMatchObject(failure(422, 'over_budget'))
  })
})

const documentAt = async (url) => (await fetch(`${url.replace('ws', 'http')}/openapi.json`)).json()

test('the OpenAPI document is pinned', async () => {
  const document = await documentAt((await start()).url)
  await expect(`${JSON.stringify(document, null, 1)}\n`).toMatchFileSnapshot('golden/openapi-v1-0.2.json')
})

// test/live/http.test.ts checks the answers of the other routes.
test('real answers fit the OpenAPI document, which only adds to the released one', async () => {
  const { api, url } = await start()
  const document = await documentAt(url)
  // Lists must be equal, so nothing more is required; objects may have gained fields.
  expect(document).toMatchObject(JSON.parse(readFileSync(new URL('golden/openapi-v1.json', import.meta.url), 'utf8')))
  const answers = {
    write: await api.set('city', 'Lisbon', { evidence: { messages: ['m1'], quote: 'here' }, step: 2 }),
    notes: await api.post('notes', { text: 'hello', source: 'stated' }),
    facts: await api.get('facts', { explain: true }),
    history: await api.get('history'),
    pack: await api.post('pack', {}),
    erase: await api.post('erase', { key: 'city' }),
  }
  for (const [name, { status, ...answer }] of Object.entries(answers)) {
    const methods = document.paths[`/v1/spaces/{space}/${name}`]
    const { schema } = Object.values(methods)[0].responses[status].content['application/json']
    expect(z.fromJSONSchema(schema).safeParse(answer).error).toBeUndefined()
    expect(Object.keys(schema.properties)).toEqual(expect.arrayContaining(Object.keys(answer)))
  }
})
