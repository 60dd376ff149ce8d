import { erase, retryRefused } from 'factweave'
import { note, notes, prune, startConsolidator, startDerivations } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { syncAll } from '../sync/devices.js'
import { device, eraseAll, later, offline, post, reconnect, schema } from './erasures.js'

test('a retraction still holds after the server requotes its claim', async () => {
  const { url } = await startServer()
  const [tablet, phone] = [await offline({ url }), await device({ url })]
  erase(tablet, { thread: 'chat' })
  await later()
  const { id } = openThread(phone, 'chat').append({ role: 'user', content: 'Ghent; call' })
  phone.set('city', 'Ghent', { evidence: { messages: [id], quote: 'Ghent' } })
  phone.increment('steps', 5, { evidence: { messages: [id], quote: 'call' } })
  await phone.add('todos', 'call', { evidence: { messages: [id], quote: 'call' } }).synced()
  phone.disconnect()
  const receipts = [phone.retract('city'), phone.retract('steps'), phone.remove('todos', 'call')]
  await reconnect(tablet)
  await reconnect(phone, tablet)
  for (const receipt of receipts) await receipt.synced()
  expect([phone.get('city'), phone.get('todos') ?? [], phone.get('steps') ?? 0, phone.errors]).toEqual([
    undefined,
    [],
    0,
    [],
  ])
})

test('HTTP pack fails for the receipt of a write that was discarded', async () => {
  const { url } = await startServer()
  const phone = await offline({ url })
  await eraseAll(await device({ url })).synced()
  await later()
  const receipt = phone.set('city', 'Ghent', { source: 'inferred' })
  await reconnect(phone)
  await expect(receipt.synced()).rejects.toThrow(withCode('erased'))
  const answer = await post(url, 'pack', { after: receipt.id })
  expect([answer.status, (await answer.json()).text]).toEqual([409, undefined])
})

test('a server peer is told when an earlier erasure takes its acknowledged write', async () => {
  const { url, server, errors } = await startServer()
  const tablet = await offline({ url })
  eraseAll(tablet)
  await later()
  const agent = await server.open({ schema, space: 'u1', actor: 'agent', source: 'inferred' })
  await agent.set('city', 'Ghent').synced()
  await reconnect(tablet)
  await agent.sync()
  expect(agent.get('city')).toBeUndefined()
  expect(errors).toEqual([withCode('erased')])
})

test('a text that is stated after an erasure is whole, or its writer is told', async () => {
  const { url } = await startServer()
  const [phone, laptop] = [await device({ url }), await device({ url })]
  await laptop.sync()
  laptop.disconnect()
  await phone.set('bio', 'Name: Ann\nCity: Atlantis\n').synced()
  await later()
  laptop.erase('bio')
  await later()
  const receipt = phone.set('bio', 'Name: Ann\nCity: Ghent\n')
  await receipt.synced()
  await reconnect(laptop, phone)
  const isTold = await receipt.synced().then(
    () => false,
    () => true,
  )
  expect(isTold ? 'Name: Ann\nCity: Ghent\n' : phone.get('bio')).toBe('Name: Ann\nCity: Ghent\n')
})

test('a long run of replies costs a late erasure linear work', async () => {
  const { url } = await startServer()
  const [tablet, phone] = [await offline({ url }), await device({ url })]
  eraseAll(tablet)
  await later()
  const thread = openThread(phone, 'chat')
  thread.append({ role: 'user', content: 'go' })
  for (let step = 0; step < 3000; step++) thread.append({ role: 'assistant', content: `step ${step}` })
  await phone.sync()
  await phone.close()
  const { add } = Set.prototype
  let adds = 0
  Set.prototype.add = function (value) {
    adds++
    return add.call(this, value)
  }
  await reconnect(tablet).finally(() => {
    Set.prototype.add = add
  })
  expect(adds).toBeLessThan(3000 * 200)
})

test('a late erasure does not bring back a key that was erased after its note was consolidated', async () => {
  const { url } = await startServer()
  const [tablet, phone] = [await offline({ url }), await device({ url })]
  eraseAll(tablet)
  await later()
  const consolidator = startConsolidator(
    phone,
    async ({ text }) =>
      (tx) =>
        tx.set('city', text),
  )
  note(phone, 'Atlantis')
  await consolidator.idle()
  await phone.erase('city').synced()
  expect([phone.get('city'), notes(phone)]).toEqual([undefined, []])
  await reconnect(tablet, phone)
  await consolidator.idle()
  expect(phone.get('city')).toBeUndefined()
})

test('a resumed thread does not derive an erased fact again', async () => {
  const { url, server } = await startServer()
  const phone = await device({ url })
  const worker = await server.open({ schema, space: 'u1', actor: 'worker', source: 'inferred' })
  const runs = startDerivations(worker, {
    city: {
      writes: ['city'],
      fromMessage: ({ text }) => (text.startsWith('In ') ? { city: text.slice(3) } : undefined),
    },
  })
  openThread(phone, 'chat').append({ role: 'user', content: 'In Atlantis' })
  await syncAll(phone, worker)
  await runs.idle()
  await syncAll(worker, phone)
  expect(phone.get('city')).toBe('Atlantis')
  await phone.erase('city').synced()
  await worker.sync()
  await runs.idle()
  expect(worker.get('city')).toBeUndefined()
  await later()
  const threadsBefore = Date.now()
  phone.disconnect()
  openThread(phone, 'chat').append({ role: 'user', content: 'Hello again' })
  await (await prune(worker, { threadsBefore })).receipt.synced()
  await reconnect(phone)
  await worker.sync()
  await runs.idle()
  expect(worker.get('city')).toBeUndefined()
})

test('a resumed thread does not bring back a counter that another device retracted', async () => {
  const { url, server } = await startServer()
  const [phone, laptop] = [await device({ url }), await device({ url })]
  const worker = await server.open({ schema, space: 'u1', actor: 'worker', source: 'inferred' })
  const threadOf = (memory) => openThread(memory, 'chat', { schema })
  threadOf(phone).append({ role: 'user', content: 'Q1' })
  threadOf(phone).facts.increment('steps', 5)
  await syncAll(phone, laptop, worker)
  await later()
  const threadsBefore = Date.now()
  phone.disconnect()
  laptop.disconnect()
  threadOf(phone).append({ role: 'user', content: 'Q2' })
  const receipt = threadOf(laptop).facts.retract('steps')
  await (await prune(worker, { threadsBefore })).receipt.synced()
  await reconnect(phone)
  await reconnect(laptop, phone)
  await receipt.synced()
  expect(threadOf(laptop).facts.get('steps') ?? 0).toBe(0)
})

test('a copy that one retried erasure made does not outlive the next, which came after it', async () => {
  const { url, token } = await startServer({ auth: true })
  const storage = memoryDisk()
  const open = async (grant) => device({ url, auth: await token(grant), storage: storage.storage() })
  const [limited, phone] = [await open({}), await device({ url, auth: await token() })]
  await limited.sync()
  limited.disconnect()
  const first = eraseAll(limited)
  await later()
  await phone.set('city', 'Atlantis').synced()
  await later()
  const second = limited.erase('city')
  await reconnect(limited)
  await limited.close()
  const retrying = await open({ erase: true })
  for (const { id } of [first, second]) await (await retryRefused(retrying, id)).synced()
  await syncAll(retrying, phone)
  expect(phone.get('city')).toBeUndefined()
})

test("a device is told when an erasure takes the server's copy of its write", async () => {
  const { url } = await startServer()
  const [tablet, laptop, phone] = [await offline({ url }), await offline({ url }), await device({ url })]
  const clearing = eraseAll(tablet)
  await later()
  await phone.set('city', 'Ghent').synced()
  await reconnect(tablet)
  await Promise.all([clearing.synced(), phone.sync()])
  // Carried by hand, this one has no time that can be trusted.
  laptop.erase('city')
  phone.merge(laptop.changes())
  expect([phone.get('city'), phone.errors]).toEqual([undefined, [withCode('erased')]])
})

test.each([
  ['had seen one of them', true, 'Ghent'],
  ['had seen neither', false, undefined],
])('two devices retry one erasure, and a guess that %s meets both', async (_, hasSeen, city) => {
  const { url, token } = await startServer({ auth: true })
  const disks = [memoryDisk(), memoryDisk()]
  const open = async (grant, disk) => device({ url, auth: await token(grant), storage: disk.storage() })
  const [limited, agent] = [await open({}, disks[0]), await device({ url, auth: await token(), source: 'inferred' })]
  await agent.set('city', 'Atlantis').synced()
  await limited.sync()
  await later()
  const erasure = limited.erase('city')
  await expect(erasure.synced()).rejects.toThrow(withCode('refused'))
  await limited.close()
  Object.assign(disks[1], { rows: disks[0].rows, notes: new Map(disks[0].notes) })
  const [early, late] = [await open({ erase: true }, disks[0]), await open({ erase: true }, disks[1])]
  await syncAll(early, late, agent)
  late.disconnect()
  if (!hasSeen) agent.disconnect()
  await retryRefused(late, erasure.id)
  await (await retryRefused(early, erasure.id)).synced()
  if (hasSeen) await agent.sync()
  await later()
  agent.set('city', 'Ghent')
  await reconnect(agent)
  await reconnect(late)
  await syncAll(late, agent, early)
  for (const memory of [early, late, agent]) {
    expect(memory.get('city')).toBe(city)
    expect(Buffer.from(memory.changes()).toString()).not.toContain('Atlantis')
  }
})
