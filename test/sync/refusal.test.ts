import { readFileSync } from 'node:fs'
import { dismissRefused, handoff, history, refusedWrites, retryRefused } from 'factweave'
import { prune } from 'factweave/agent'
import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { AGENT, device, syncAll, USER } from './devices.js'

async function setUp() {
  const { url, token, server } = await startServer({ auth: true })
  const disk = memoryDisk()
  const options = { url, auth: await token(AGENT), storage: disk.storage() }
  return { server, disk, options, user: await device({ url, auth: await token(USER) }), agent: await device(options) }
}

test('a refused commit blocks nothing, is kept across a reload, and can be retried', async () => {
  const { options, user, agent } = await setUp()
  const evidence = { messages: ['m1'], quote: 'I moved' }
  const refused = agent.commit((tx) => {
    tx.set('city', 'Porto', { evidence })
    tx.increment('steps', 5)
  })
  const next = agent.set('key.next', 'x', { source: 'inferred' })
  await expect(refused.synced()).rejects.toThrow(withCode('refused', /forbidden/))
  await next.synced()
  expect([agent.get('city'), agent.errors]).toEqual([undefined, [withCode('refused')]])
  await agent.close()

  const reloaded = await device(options)
  expect(await refusedWrites(reloaded)).toMatchObject([
    {
      id: refused.id,
      code: 'forbidden',
      claims: [{ key: 'city', value: 'Porto', actor: 'agent', evidence }, { value: 5 }],
    },
  ])
  const retry = () => retryRefused(reloaded, refused.id, { source: 'inferred' })
  await Promise.all([retry(), retry()])
  await syncAll(reloaded, user)
  expect([user.explain('city').winner, user.get('steps')]).toMatchObject([
    { value: 'Porto', source: 'inferred', evidence },
    5,
  ])
  expect(await refusedWrites(reloaded)).toEqual([])
  await expect(retry()).rejects.toThrow(withCode('not_found'))
})

test('dismissing or erasing takes the copy off the disk', async () => {
  const { disk, user, agent } = await setUp()
  const dismissed = agent.set('key.a', 'Lemuria')
  agent.set('city', 'Atlantis')
  await agent.sync()
  expect(await refusedWrites(agent)).toHaveLength(2)
  await dismissRefused(agent, dismissed.id)
  await expect.poll(() => disk.text().match(/Lemuria|Atlantis/g)).toEqual(['Atlantis'])
  user.erase('city')
  await expect.poll(disk.text).not.toContain('Atlantis')
  expect(await refusedWrites(agent)).toEqual([])
})

test('a refusal that the device has heard of does not fail its later handoffs', async () => {
  const { server, options, agent } = await setUp()
  await expect(agent.set('city', 'Porto').synced()).rejects.toThrow(withCode('refused'))
  expect(await server.admit({ space: 'u1', token: options.auth, handoff: handoff(agent) })).toMatchObject({ after: [] })
})

test('with no storage, the copies last as long as the handle', async () => {
  const { options } = await setUp()
  const agent = await device({ ...options, storage: undefined })
  await expect(agent.set('city', 'Porto').saved()).rejects.toThrow(withCode('refused'))
  expect(await refusedWrites(agent)).toMatchObject([{ claims: [{ value: 'Porto' }] }])
})

test.each([false, true])('a refused erase is undone (with a restart in between: %s)', async (restarts) => {
  const { disk, options, user, agent } = await setUp()
  user.set('city', 'Lisbon')
  await syncAll(user, agent)
  const stop = agent.onStatus(({ lastError }) => restarts && lastError?.code === 'refused' && agent.disconnect())
  const erasure = agent.erase('city')
  await expect(erasure.synced()).rejects.toThrow(withCode('refused'))
  stop()
  if (!restarts) await agent.sync()
  expect(agent.get('city')).toBe(restarts ? undefined : 'Lisbon')
  await agent.close()

  const reloaded = await device(options)
  await reloaded.sync()
  await reloaded.close()
  expect((await device({ storage: disk.storage() })).get('city')).toBe('Lisbon')
  expect(JSON.parse(disk.notes.get('refused')).owed).toEqual([])
})

test('a refused prune is undone, on the disk too', async () => {
  const { disk, user, agent } = await setUp()
  user.set('city', 'Lisbon')
  user.set('city', 'Porto')
  await syncAll(user, agent)
  const valuesIn = (memory) => history(memory, 'city').map(({ value }) => value)
  const { receipt } = await prune(agent, { claimsBefore: Date.now() + 60_000 })
  expect(valuesIn(agent)).toEqual(['Porto'])
  await expect(receipt.synced()).rejects.toThrow(withCode('refused', /forbidden/))
  await syncAll(agent, user)
  await agent.close()
  for (const memory of [user, agent, await device({ storage: disk.storage() })])
    expect(valuesIn(memory)).toEqual(['Lisbon', 'Porto'])
})

test.each([true, false])('past their limit, the oldest copies go, and that is reported (storage: %s)', async (kept) => {
  const { options } = await setUp()
  const agent = await device({ ...options, storage: kept ? memoryDisk().storage() : undefined })
  const ids = Array.from({ length: 6 }, (_, index) => agent.set(`key.${index}`, 'x'.repeat(900_000)).id)
  await agent.sync()
  expect((await refusedWrites(agent)).map(({ id }) => id)).toEqual(ids.slice(2))
  expect(agent.errors).toContainEqual(withCode('limit_exceeded', /oldest/))
})

test('the notes of format 1 still open', async () => {
  const { rows, notes } = JSON.parse(readFileSync(new URL('golden/device-1.json', import.meta.url), 'utf8'))
  const disk = memoryDisk()
  Object.assign(disk, { rows: rows.map((row) => Buffer.from(row, 'base64')), notes: new Map(Object.entries(notes)) })
  const { url } = await startServer()
  const memory = await device({ url, auth: () => new Promise(() => {}), storage: disk.storage() })
  expect(memory.status).toMatchObject({ unsent: 1, covered: { seq: JSON.parse(notes.sync).seq } })
  expect(await refusedWrites(memory)).toMatchObject([{ code: 'forbidden', claims: [{ value: 'Porto' }] }])
  memory.set('key.new', 'x')
  expect(memory.explain('key.new').winner.actor).toBe('agent')
})
