import { setTimeout as sleep } from 'node:timers/promises'
import { dismissRefused, erase, refusedWrites, retryRefused } from 'factweave'
import { prune } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { device, syncAll } from '../sync/devices.js'

const said = (memory) => openThread(memory, 'chat').messages.map(({ content }) => content)

/** A device whose grant is `limited` at first, and unlimited once it is opened again. */
async function setUp(limited) {
  const { url, token } = await startServer({ auth: true })
  const disk = memoryDisk()
  const open = async (grant) => device({ url, auth: await token(grant), storage: disk.storage() })
  const phone = await open(limited)
  const reopen = async () => {
    await phone.sync()
    await phone.close()
    return open({ erase: true })
  }
  return { phone, reopen, laptop: await device({ url, auth: await token({ erase: true }) }) }
}

test.each(['oldest', 'newest'])('refused messages all show again, in order, when retried %s first', async (first) => {
  const { phone, reopen, laptop } = await setUp({ threads: false })
  const thread = openThread(phone, 'chat')
  thread.append({ role: 'user', content: 'one' })
  await thread.prepare()
  thread.append({ role: 'assistant', content: 'two' })
  thread.append({ role: 'user', content: 'three' })
  const reloaded = await reopen()
  const refused = await refusedWrites(reloaded)
  for (const { id } of first === 'oldest' ? refused : refused.reverse()) await retryRefused(reloaded, id)
  await syncAll(reloaded, laptop)
  for (const memory of [reloaded, laptop]) expect(said(memory)).toEqual(['one', 'two', 'three'])
  expect(JSON.stringify((await openThread(laptop, 'chat').prepare()).messages)).toMatch(/one.*two.*three/)
})

test("a reply's copy follows its question, though only another device's copy of that is let in", async () => {
  const { url, token } = await startServer({ auth: true })
  const open = async (grant) => device({ url, auth: await token(grant) })
  const [phone, pruner] = [await open({ erase: true }), await open({ erase: true })]
  const grant = { actor: 'agent', maxSource: 'inferred', threads: true }
  const agent = await device({ url, auth: await token(grant), source: 'inferred' })
  const thread = openThread(phone, 'chat')
  thread.append({ role: 'user', content: 'one' })
  thread.append({ role: 'assistant', content: 'two' }, { source: 'inferred' })
  await syncAll(phone, agent, pruner)
  for (const memory of [phone, agent]) memory.disconnect()
  await sleep(5)
  await (await prune(pruner, { threadsBefore: Date.now() })).receipt.synced()
  openThread(agent, 'chat').append({ role: 'assistant', content: 'three' })
  thread.append({ role: 'user', content: 'four' })
  for (const memory of [agent, phone]) {
    memory.connect()
    await syncAll(memory, pruner)
  }
  await syncAll(agent, phone, pruner)
  for (const memory of [phone, agent, pruner]) expect(said(memory).slice(0, 2)).toEqual(['one', 'two'])
})

test('a retried write replaces the retried write that it had replaced, and its receipt follows it', async () => {
  const { phone, reopen } = await setUp({ readOnlyKeys: ['steps'] })
  phone.increment('steps', 5)
  phone.retract('steps')
  const { id } = phone.increment('steps', 2)
  const reloaded = await reopen()
  for (const refused of await refusedWrites(reloaded)) await retryRefused(reloaded, refused.id)
  expect(reloaded.get('steps')).toBe(2)
  await expect(openThread(reloaded, 'chat').prepare({ after: id })).resolves.toBeDefined()
})

test('a retried erasure takes what came before its first try, and leaves what was stated since', async () => {
  const { phone, reopen, laptop } = await setUp({})
  phone.set('city', 'Atlantis')
  await phone.add('todos', 'old').synced()
  const erasures = [phone.erase('city'), phone.erase('todos')]
  for (const erasure of erasures) await expect(erasure.synced()).rejects.toThrow(withCode('refused'))
  await phone.set('city', 'Ghent').synced()
  await sleep(300)
  await laptop.add('todos', 'new').synced()

  const reloaded = await reopen()
  for (const { id } of erasures) await retryRefused(reloaded, id)
  expect(reloaded.get('city')).toBe('Ghent')
  await syncAll(reloaded, laptop)
  for (const memory of [reloaded, laptop]) {
    expect([memory.get('city'), memory.get('todos')]).toEqual(['Ghent', ['new']])
    expect(Buffer.from(memory.changes()).toString()).not.toContain('Atlantis')
  }
})

test('an erasure that is refused twice leaves each later write counted once', async () => {
  const { phone } = await setUp({})
  const erasure = phone.erase('steps')
  await expect(erasure.synced()).rejects.toThrow(withCode('refused'))
  await phone.increment('steps', 3).synced()
  await expect((await retryRefused(phone, erasure.id)).synced()).rejects.toThrow(withCode('refused'))
  await syncAll(phone)
  expect(phone.get('steps')).toBe(3)
})

test('the copy of a refused write outlasts an erasure that was made before it', async () => {
  const { phone, reopen, laptop } = await setUp({ readOnlyKeys: ['city'] })
  await syncAll(laptop)
  laptop.disconnect()
  erase(laptop, { space: 'u1' })
  await sleep(300)
  const { id } = phone.set('city', 'Ghent')
  await phone.sync()
  laptop.connect()
  await syncAll(laptop, phone)
  await (await retryRefused(await reopen(), id)).synced()
  await laptop.sync()
  expect(laptop.get('city')).toBe('Ghent')
})

test('a view holds still through a refused erasure, or says that it has not', async () => {
  const { phone } = await setUp({})
  phone.set('city', 'Ghent')
  await phone.increment('steps', 1).synced()
  const before = phone.pin()
  const erasures = [phone.erase('city'), phone.erase('steps')]
  const during = phone.pin()
  phone.set('key.later', 'x')
  for (const erasure of erasures) await expect(erasure.synced()).rejects.toThrow(withCode('refused'))
  await phone.sync()
  expect([before.get('city'), before.get('steps'), before.get('key.later'), before.lostRecords]).toEqual([
    'Ghent',
    1,
    undefined,
    0,
  ])
  expect(during.lostRecords).toBeGreaterThan(0)
})

test('a reply that was given after its question was refused follows it once both are retried', async () => {
  const { phone, reopen, laptop } = await setUp({ threads: false })
  const [thread, other] = [openThread(phone, 'chat'), openThread(laptop, 'chat')]
  thread.append({ role: 'user', content: 'Q1' })
  await thread.prepare()
  await phone.sync()
  thread.append({ role: 'assistant', content: 'A1' })
  other.append({ role: 'user', content: 'Q2' })
  await other.prepare()
  other.append({ role: 'assistant', content: 'A2' })
  const reloaded = await reopen()
  for (const { id } of await refusedWrites(reloaded)) await retryRefused(reloaded, id)
  await syncAll(reloaded, laptop)
  expect(said(laptop).join()).toMatch(/^(Q1,A1,Q2,A2|Q2,A2,Q1,A1)$/)
})

test('a refused commit is no success because an erasure had a part of it written again', async () => {
  const { phone, laptop } = await setUp({ threads: false })
  await syncAll(phone, laptop)
  phone.disconnect()
  await laptop.erase('city').synced()
  await sleep(300)
  const facts = (tx) => tx.set('city', 'Ghent')
  const { receipt } = openThread(phone, 'chat').append({ role: 'user', content: 'I live in Ghent' }, { facts })
  phone.connect()
  await expect(receipt.synced()).rejects.toThrow(withCode('refused'))
})

test.each([
  ['stored', {}],
  ['refused', { threads: false }],
])('a retried clear takes a %s reply to a question from before its first try', async (_, limited) => {
  const { phone, reopen, laptop } = await setUp(limited)
  await openThread(laptop, 'chat').append({ role: 'user', content: 'Is Atlantis far?' }).receipt.synced()
  await phone.sync()
  const clear = erase(phone, { space: 'u1' }).receipt
  await expect(clear.synced()).rejects.toThrow(withCode('refused'))
  await phone.sync()
  openThread(phone, 'chat').append({ role: 'assistant', content: 'Atlantis is far.' })
  openThread(phone, 'chat').append({ role: 'user', content: 'Q2' })
  openThread(phone, 'chat').append({ role: 'assistant', content: 'A2' })
  for (const content of ['Hello', 'Anyone?']) openThread(phone, 'other').append({ role: 'assistant', content })

  const reloaded = await reopen()
  await retryRefused(reloaded, clear.id)
  for (const { id } of await refusedWrites(reloaded)) await retryRefused(reloaded, id)
  await syncAll(reloaded, laptop)
  expect(reloaded.errors).toContainEqual(withCode('erased'))
  for (const memory of [reloaded, laptop]) {
    expect([said(memory), openThread(memory, 'other').messages.length]).toEqual([['Q2', 'A2'], 2])
    expect(Buffer.from(memory.changes()).toString()).not.toContain('Atlantis')
  }
})

test('and a fact that quotes a message from before its first try', async () => {
  const { phone, reopen, laptop } = await setUp({})
  const { id } = openThread(phone, 'chat').append({ role: 'user', content: 'I live in Atlantis' })
  await phone.sync()
  const clear = erase(phone, { space: 'u1' }).receipt
  await expect(clear.synced()).rejects.toThrow(withCode('refused'))
  await phone.sync()
  phone.set('city', 'Atlantis', { evidence: { messages: [id], quote: 'I live in Atlantis' } })

  const reloaded = await reopen()
  await retryRefused(reloaded, clear.id)
  await syncAll(reloaded, laptop)
  for (const memory of [reloaded, laptop]) expect(Buffer.from(memory.changes()).toString()).not.toContain('Atlantis')
})

test.each(['phone', 'laptop'])(
  'a slow reply to a refused question is not saved from an erasure by what the %s said since',
  async (speaker) => {
    const { url, token } = await startServer({ auth: true })
    let grant = { threads: false }
    const phone = await device({ url, auth: () => token(grant) })
    const [laptop, eraser] = [
      await device({ url, auth: await token() }),
      await device({ url, auth: await token({ erase: true }) }),
    ]
    const thread = openThread(phone, 'chat')
    thread.append({ role: 'user', content: 'Is Atlantis far?' })
    await thread.prepare()
    await syncAll(phone, laptop, eraser)
    for (const memory of [phone, eraser]) memory.disconnect()
    erase(eraser, { thread: 'chat' })
    await sleep(300)
    grant = { threads: true }
    phone.connect()
    const other = openThread({ phone, laptop }[speaker], 'chat')
    other.append({ role: 'user', content: 'Q2' })
    other.append({ role: 'assistant', content: 'A2' })
    await syncAll(laptop, phone)
    await thread.append({ role: 'assistant', content: 'Atlantis is far.' }).receipt.synced()
    for (const { id } of await refusedWrites(phone)) await dismissRefused(phone, id)
    eraser.connect()
    await syncAll(eraser, phone, laptop)
    for (const memory of [phone, laptop]) expect(said(memory)).toEqual(['Q2', 'A2'])
  },
)

test('a retried question does not put a later question behind its own reply', async () => {
  const { url, token } = await startServer({ auth: true })
  let grant = { threads: false }
  const phone = await device({ url, auth: () => token(grant) })
  const [slow, quick] = [openThread(phone, 'chat'), openThread(phone, 'chat')]
  slow.append({ role: 'user', content: 'Q1' })
  await slow.prepare()
  await phone.sync()
  phone.disconnect()
  grant = { threads: true }
  phone.connect()
  quick.append({ role: 'user', content: 'Q2' })
  await quick.prepare()
  slow.append({ role: 'assistant', content: 'A1' })
  quick.append({ role: 'assistant', content: 'A2' })
  for (const { id } of await refusedWrites(phone)) await retryRefused(phone, id)
  await phone.sync()
  expect(said(phone)).toEqual(['Q1', 'Q2', 'A1', 'A2'])
})
