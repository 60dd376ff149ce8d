import { setTimeout as sleep } from 'node:timers/promises'
import { erase } from 'factweave'
import { prune, search } from 'factweave/agent'
import { listThreads, loadThread, loadThreads, openThread, toText } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { exportMemory, importMemory } from 'factweave/transfer'
import { expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { importReleased } from '../compat/released.js'
import { device, peer, schema } from '../server/devices.js'
import { exchange, localMemory, withCode } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'

const ON_DEMAND = { history: 'on-demand', historyCache: { threads: 0 } }
const say = (thread, content, saidAt?) => thread.append({ role: 'user', content }, { saidAt })
const idsOf = ({ threads }) => threads.map(({ id }) => id)
const infoOf = (memory, id = 'chat') => openThread(memory, id).info

async function allPages(memory, options) {
  const threads = []
  for (let after: string | undefined; ; ) {
    const page = await loadThreads(memory, { ...options, after })
    threads.push(...page.threads)
    after = page.next
    if (!after) return threads
  }
}

test('info merges field by field, and a write that has seen another wins whatever the clocks', () => {
  const [fast, slow] = [9e12, 1000].map((time) => localMemory(schema, { now: () => time }))
  const [one, other] = [fast, slow].map((memory) => openThread(memory, 'chat'))
  one.setInfo({ title: 'First', metadata: { colour: 'red', model: 'a' } })
  other.setInfo({ title: 'Concurrent', pinned: true, metadata: { folder: { id: 7 } } })
  exchange(fast, slow)
  const metadata = { colour: 'red', model: 'a', folder: { id: 7 } }
  expect([one.info, other.info]).toEqual(Array(2).fill({ title: 'First', pinned: true, metadata }))
  other.setInfo({ title: 'Second', pinned: false, metadata: { colour: null } })
  exchange(fast, slow)
  expect(one.info).toEqual({ title: 'Second', metadata: { model: 'a', folder: { id: 7 } } })
  const { info } = one
  say(one, 'Hello', 5)
  expect(listThreads(fast)).toEqual([{ id: 'chat', messageCount: 1, updatedAt: 5, ...info }])
  one.setInfo({ title: null, metadata: null })
  expect(one.info).toEqual({})
})

test('bad info is refused whole', () => {
  const memory = localMemory(schema)
  const thread = openThread(memory, 'chat')
  thread.setInfo({ metadata: Object.fromEntries(Array.from({ length: 100 }, (_, key) => [key, key])) })
  const before = memory.changes()
  for (const [code, changes, options] of [
    ['invalid_argument', 'A title'],
    ['invalid_argument', { titel: 'x' }],
    ['invalid_argument', { title: 7 }],
    ['invalid_argument', { title: 'x', pinned: 'yes' }],
    ['invalid_argument', { metadata: ['x'] }],
    ['invalid_value', { metadata: { 1: new Date() } }],
    ['limit_exceeded', { title: 'x'.repeat(1025) }],
    ['limit_exceeded', { metadata: { 1: 'x'.repeat(4096) } }],
    ['limit_exceeded', { metadata: { another: 1 } }],
    ['not_found', { title: 'x' }, { madeFrom: ['nothing'] }],
  ])
    expect(() => thread.setInfo(changes, options)).toThrow(withCode(code))
  expect(memory.changes()).toEqual(before)
})

test('info is kept from the model and from search, and survives export and import', async () => {
  const [memory, other] = [localMemory(schema), localMemory(schema)]
  const thread = openThread(memory, 'chat')
  say(thread, 'Hello')
  thread.setInfo({ title: 'Zanzibar', metadata: { place: 'Zanzibar' } })
  expect(toText(await thread.prepare())).not.toContain('Zanzibar')
  expect(search(memory, 'Zanzibar')).toEqual([])
  await importMemory(other, exportMemory(memory))
  expect(infoOf(other)).toEqual(thread.info)
  expect(exportMemory(memory, { format: 'markdown' })).toContain('### Zanzibar (chat)')
})

test('a title goes with the message that it was made from, and all info with its thread', () => {
  const [memory, offline] = [localMemory(schema), localMemory(schema)]
  const thread = openThread(memory, 'chat')
  const madeFrom = [say(thread, 'I have gout').id]
  exchange(memory, offline)
  thread.setInfo({ title: 'New chat' })
  thread.setInfo({ title: 'Gout', pinned: true }, { madeFrom })
  erase(memory, { thread: 'chat', message: madeFrom[0] })
  expect(() => thread.setInfo({ title: 'Gout' }, { madeFrom })).toThrow(withCode('erased'))
  openThread(offline, 'chat').setInfo({ title: 'Gout again' }, { madeFrom })
  exchange(memory, offline)
  expect([thread.info, infoOf(offline)]).toEqual(Array(2).fill({ title: 'New chat', pinned: true }))
  expect(exportMemory(offline)).not.toMatch(/gout/i)
  erase(memory, { thread: 'chat' })
  expect([thread.info, listThreads(memory)]).toEqual([{}, []])
})

test.each(['writer', 'eraser'])('info set after an erasure survives only with its thread (%s offline)', async (who) => {
  const { url } = await startServer()
  const devices = { writer: await device(url), eraser: await device(url) }
  const { writer, eraser } = devices
  const [old, fresh] = ['old', 'fresh'].map((id) => openThread(writer, id))
  say(old, 'Before')
  await writer.sync()
  await eraser.sync()
  devices[who].disconnect()
  erase(eraser, { space: 'u1' })
  await sleep(500)
  if (who === 'eraser') old.setInfo({ title: 'Of before' }, { madeFrom: [old.messages[0].id] })
  old.setInfo({ title: 'Renamed' })
  const kept = fresh.setInfo({ title: 'After', pinned: true }, { madeFrom: [say(fresh, 'After').id] })
  if (who === 'eraser') await writer.sync()
  devices[who].connect()
  for (const memory of [eraser, writer, eraser]) await memory.sync()
  await kept.synced()
  for (const memory of [writer, eraser])
    expect(listThreads(memory)).toMatchObject([{ id: 'fresh', title: 'After', pinned: true }])
})

test('retention takes info with an idle thread, and a resumed thread gets it back', async () => {
  const { url } = await startServer()
  const [phone, laptop] = [await device(url), await device(url)]
  for (const id of ['idle', 'resumed']) {
    say(openThread(phone, id), 'Hello')
    openThread(phone, id).setInfo({ title: id })
  }
  await phone.sync()
  phone.disconnect()
  say(openThread(phone, 'resumed'), 'Again')
  await laptop.sync()
  expect((await prune(laptop, { threadsBefore: Date.now() + 60_000 })).records).toEqual({ message: 2, thread: 2 })
  await laptop.sync()
  phone.connect()
  await phone.sync()
  await laptop.sync()
  expect(listThreads(laptop)).toMatchObject([{ id: 'resumed', title: 'resumed', messageCount: 2 }])
})

test('a grant without the right "threads" cannot set info', async () => {
  const { url, token } = await startServer({ auth: true })
  const memory = await device(url, { auth: await token({ threads: false }) })
  await expect(openThread(memory, 'chat').setInfo({ title: 'x' }).synced()).rejects.toThrow(withCode('refused'))
  expect(infoOf(memory)).toEqual({})
})

test('a released device relays info, and erases it with its thread', async () => {
  const [{ openMemory, erase, defineSchema }, prompt] = await Promise.all(
    ['factweave', 'factweave/prompt'].map(importReleased),
  )
  const [memory, other] = [localMemory(schema), localMemory(schema)]
  const old = await openMemory({ schema: defineSchema({}), space: 'test' })
  say(openThread(memory, 'chat'), 'Hello')
  openThread(memory, 'chat').setInfo({ title: 'Kept' })
  old.merge(memory.changes())
  other.merge(old.changes())
  expect([infoOf(other), prompt.listThreads(old).length]).toEqual([{ title: 'Kept' }, 1])
  erase(old, { thread: 'chat' })
  other.merge(old.changes())
  expect(listThreads(other)).toEqual([])
  await old.close()
})

test('a device fetches one page, has it offline, and says that there may be more', async () => {
  const [{ url }, storage] = [await startServer(), fileStorage(tempDir())]
  const whole = await device(url)
  for (let index = 0; index < 9; index++) {
    const thread = openThread(whole, `t${index}`)
    for (const content of ['First', 'Last']) say(thread, content, index * 10 + (content === 'Last' ? 1 : 0))
    for (const title of ['Old', `Title ${index}`]) thread.setInfo({ title })
  }
  openThread(whole, 't0').setInfo({ pinned: true })
  openThread(whole, 't7').setInfo({ archived: true })
  await whole.sync()
  const phone = await device(url, { ...ON_DEMAND, storage })
  const page = await loadThreads(phone, { limit: 3 })
  expect(page).toEqual(await loadThreads(whole, { limit: 3 }))
  expect([idsOf(page), page.mayBeIncomplete]).toEqual([['t0', 't8', 't6'], false])
  expect(page.threads[1]).toMatchObject({ title: 'Title 8', updatedAt: 81, lastMessage: { content: 'Last' } })
  const { ledger } = replicaOf(phone)
  expect([ledger.recordsOf('message').length, ledger.recordsOf('thread').length]).toEqual([3, 4])
  expect(() => listThreads(phone)).toThrow(withCode('not_loaded', /loadThreads/))
  await phone.close()

  const again = await device(url, { ...ON_DEMAND, storage })
  again.disconnect()
  expect(await loadThreads(again)).toEqual({ threads: page.threads, next: undefined, mayBeIncomplete: true })
  again.connect()
  expect(idsOf(await loadThreads(again, { archived: true }))).toEqual(['t7'])
  expect((await loadThread(again, 't3')).info).toEqual({ title: 'Title 3' })
  for (const options of [{ limit: 0 }, { after: 't3' }, { archived: 'yes' }, { limt: 3 }])
    await expect(loadThreads(again, options)).rejects.toThrow(withCode('invalid_argument'))
})

test.each([1, 2, 3])('a device that was away lists what a whole one does (seed %i)', async (seed) => {
  const below = seeded(seed).int

  const { url } = await startServer()
  const [whole, phone] = [await device(url), await device(url, { ...ON_DEMAND })]
  for (let round = 0; round < 12; round++) {
    if (below(3)) phone.disconnect()
    for (let step = 0; step < 10; step++) {
      const thread = openThread(whole, `t${below(15)}`)
      const [kind, last] = [below(10), thread.messages.at(-1)]
      if (kind < 5) say(thread, 'Hello', below(20) - 5)
      else if (kind < 8) thread.setInfo({ [['pinned', 'archived'][below(2)]]: !below(2), title: `${round}.${step}` })
      else erase(whole, { thread: thread.id, ...(last && kind === 8 && { message: last.id }) })
    }
    await whole.sync()
    phone.connect()
    await phone.sync()
    const archived = !below(3)
    const { threads } = await loadThreads(whole, { archived })
    expect((await loadThreads(phone, { archived, limit: 2 })).threads).toEqual(threads.slice(0, 2))
    if (!below(3)) expect(await allPages(phone, { archived, limit: 3 })).toEqual(threads)
  }
})

test('an open thread on demand follows info that was set while it was away, and can overrule it', async () => {
  const { url } = await startServer()
  const whole = await device(url, { now: () => Date.now() + 3_600_000 })
  say(openThread(whole, 'chat'), 'Hello')
  say(openThread(whole, 'other'), 'Hello')
  await whole.sync()
  const phone = await device(url, ON_DEMAND)
  const thread = await loadThread(phone, 'chat')
  const titles = []
  thread.subscribe(() => titles.push(thread.info.title))
  phone.disconnect()
  await openThread(whole, 'chat').setInfo({ title: 'Meanwhile' }).synced()
  phone.connect()
  await phone.sync()
  expect(titles.at(-1)).toBe('Meanwhile')
  expect(() => thread.setInfo({ title: 'x' }, { madeFrom: ['elsewhere'] })).toThrow(withCode('not_loaded'))
  await thread.setInfo({ title: 'Mine' }).synced()
  await whole.sync()
  expect(infoOf(whole)).toEqual({ title: 'Mine' })
})

test.each(['device', 'peer'])('a page that is asked for just after an erasure lacks no thread (%s)', async (kind) => {
  const { url, server } = await startServer()
  const whole = await device(url)
  for (const [index, id] of ['a', 'b', 'c'].entries()) say(openThread(whole, id), 'First', 1000 + index)
  const last = say(openThread(whole, 'b'), 'Last', 2000)
  await whole.sync()
  const memory = await (kind === 'peer' ? peer(server, { actor: 'app', history: 'on-demand' }) : device(url, ON_DEMAND))
  await memory.sync()

  erase(memory, { thread: 'c' })
  erase(memory, { thread: 'b', message: last.id })
  const page = await loadThreads(memory, { limit: 1 })
  expect([idsOf(page), !!page.next, page.mayBeIncomplete]).toEqual([['b'], true, false])
})
