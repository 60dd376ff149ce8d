import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { erase, history, refusedWrites, retryRefused } from 'factweave'
import { openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { expect, test } from 'vitest'
import { bytesOf, contents, user } from '../prompt/support.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { device, syncAll } from '../sync/devices.js'
import { eraseAll, later, offline } from './erasures.js'

function flipIn(dir: string, text: string) {
  const log = join(dir, readdirSync(dir)[0], 'log')
  const bytes = readFileSync(log)
  bytes[bytes.indexOf(text)] ^= 1
  writeFileSync(log, bytes)
}

test.for([
  ['"salt"', { city: 'Ghent', 'key.a': 'x' }],
  ['"key.a"', { 'key.a': 'x' }],
])('after a flipped byte in %s, beside or in an unsent erasure, the replicas agree', async ([text, facts]) => {
  const [{ url }, dir] = [await startServer(), tempDir()]
  const options = { url, storage: fileStorage(dir) }
  const before = await device(options)
  before.set('city', 'Ghent')
  await before.set('key.a', 'x').synced()
  before.disconnect()
  await before.erase('city').saved()
  await before.close()
  flipIn(dir, text)
  const offline = await device(options)
  offline.disconnect()
  await offline.close()
  expect(offline.errors[0]).toEqual(withCode('storage_failed', /An erasure .* may be among what was lost/))
  const [after, other] = [await device(options), await device({ url })]
  await syncAll(after, other)
  for (const memory of [after, other]) expect(Object.fromEntries(memory.entries())).toEqual(facts)
})

test('with no server, a merge brings back what a damaged erasure took', async () => {
  const dir = tempDir()
  const [before, other] = [await device({ storage: fileStorage(dir) }), await device()]
  await before.set('city', 'Ghent').saved()
  other.merge(before.changes())
  await before.erase('city').saved()
  await before.close()
  flipIn(dir, '"salt"')
  const after = await device({ storage: fileStorage(dir) })
  after.merge(other.changes())
  expect(after.get('city')).toBe('Ghent')
})

async function writeOffline(target, grant = {}) {
  const { url, token } = await startServer({ auth: true })
  const options = { url, auth: await token(grant), storage: fileStorage(tempDir()) }
  const [phone, other] = [await device(options), await device({ url, auth: await token({ erase: true }) })]
  await phone.increment('steps').synced()
  phone.disconnect()
  const facts = (tx) => tx.set('city', 'Ghent', { evidence: { quote: 'in Ghent' } })
  const receipts = [
    openThread(phone, 'chat').append(user('I am in Ghent'), { facts }).receipt,
    phone.increment('steps'),
  ]
  const erasure = erase(phone, target).receipt
  await erasure.saved()
  return { phone, other, options, receipts, erasure }
}

const allSynced = (receipts) => Promise.all(receipts.map((receipt) => receipt.synced()))

test.for([{ space: 'u1' }, { thread: 'chat' }, { key: 'steps' }])(
  'unsent writes come back when the erasure of %j that took them is refused',
  async (target) => {
    const { phone, other, receipts, erasure } = await writeOffline(target)
    erase(phone, target)
    phone.connect()
    await allSynced(receipts)
    await expect(erasure.synced()).rejects.toEqual(withCode('refused'))
    await syncAll(phone, other)
    for (const memory of [phone, other]) {
      expect([memory.get('steps'), memory.explain('city').winner.evidence.quote]).toEqual([2, 'in Ghent'])
      expect(contents(openThread(memory, 'chat'))).toEqual(['I am in Ghent'])
    }
    expect(phone.errors).toEqual([withCode('refused'), withCode('refused')])
    phone.disconnect()
    await retryRefused(phone, erasure.id)
    expect(phone.get('steps') && openThread(phone, 'chat').messages.length).toBe(0)
  },
)

test('they stay erased if it is accepted', async () => {
  const { phone, other, receipts } = await writeOffline({ space: 'u1' }, { erase: true })
  phone.connect()
  await allSynced(receipts)
  await syncAll(phone, other)
  expect([other.entries(), phone.errors, bytesOf(phone).includes('Ghent')]).toEqual([[], [], false])
})

test('or if another erasure takes them meanwhile, and their receipts say so', async () => {
  const { phone, other, receipts } = await writeOffline({ space: 'u1' })
  await other.erase('steps').synced()
  phone.connect()
  await expect(receipts[1].synced()).rejects.toEqual(withCode('erased'))
  await syncAll(phone, other)
  expect(other.entries()).toEqual([['city', 'Ghent']])
})

test('after a restart they cannot come back, and the app hears of it', async () => {
  const { phone, options } = await writeOffline({ space: 'u1' })
  await phone.close()
  const reopened = await device(options)
  await reopened.sync()
  expect([reopened.entries(), reopened.errors]).toEqual([[['steps', 1]], [withCode('refused'), withCode('erased')]])
})

test.for([
  { isHeard: true, mayErase: false },
  { isHeard: false, mayErase: false },
  { isHeard: true, mayErase: true },
])('the copy of a refused write goes only with an erasure that stands: %j', async ({ isHeard, mayErase }) => {
  const { url, token } = await startServer({ auth: true })
  const storage = fileStorage(tempDir())
  const phone = await device({ url, storage, auth: await token({ threads: false, erase: false }) })
  await phone.sync()
  const facts = (tx) => tx.set('city', 'Ghent', { evidence: { quote: 'in Ghent' } })
  const { receipt } = openThread(phone, 'chat').append(user('I am in Ghent'), { facts })
  if (isHeard) await phone.sync()
  else {
    // The server gets the write, and the phone no answer.
    const relay = await device({ url, auth: await token({ threads: false, erase: false }) })
    phone.disconnect()
    relay.merge(phone.changes())
    await relay.sync()
  }
  if (mayErase) await phone.close()
  const eraser = mayErase ? await device({ url, storage, auth: await token({ erase: true }) }) : phone
  await erase(eraser, { space: 'u1' }).receipt.saved()
  eraser.connect()
  await syncAll(eraser)
  await eraser.close()

  const reopened = await device({ url, storage, auth: await token() })
  const kept = (await refusedWrites(reopened)).filter(({ id }) => id === receipt.id)
  expect(kept).toHaveLength(mayErase ? 0 : 1)
  if (mayErase) return
  expect(phone.errors.filter(({ message }) => message.includes('"threads"'))).toHaveLength(1)
  await (await retryRefused(reopened, receipt.id)).synced()
  expect(contents(openThread(reopened, 'chat'))).toEqual(['I am in Ghent'])
  expect(reopened.explain('city').winner.evidence.quote).toBe('in Ghent')
})

test('what was said after an erasure that stands outlasts two that are refused', async () => {
  const { url, token } = await startServer({ auth: true })
  const [phone, other] = [
    await offline({ url, auth: await token() }),
    await offline({ url, auth: await token({ erase: true }) }),
  ]
  other.connect()
  await eraseAll(other).synced()
  await later()
  const receipt = phone.set('city', 'Ghent')
  phone.erase('city')
  // The first is answered while the second has yet to be sent.
  const relay = await device({ url, auth: await token() })
  relay.merge(phone.changes())
  await relay.sync()
  eraseAll(phone)
  phone.connect()
  await receipt.synced()
  await syncAll(phone, other)
  expect([phone.get('city'), other.get('city')]).toEqual(['Ghent', 'Ghent'])
})

test('a stored guess that an earlier erasure took, while a refused one hid it, is reported', async () => {
  const { url, token } = await startServer({ auth: true })
  const errors = []
  const phone = await device({ url, auth: await token(), onError: ({ code }) => errors.push(code) })
  const other = await device({ url, auth: await token({ erase: true }) })
  await syncAll(phone, other)
  other.disconnect()
  other.erase('city')
  await later()
  await phone.set('city', 'Ghent', { source: 'inferred' }).synced()
  phone.disconnect()
  phone.erase('city')
  other.connect()
  await other.sync()
  phone.connect()
  await syncAll(phone, other)
  expect([phone.get('city'), errors.filter((code) => code === 'erased')]).toEqual([undefined, ['erased']])
})

test('a fact that a refused erasure gives back keeps its quote, if that was said after the thread was erased', async () => {
  const { url, token } = await startServer({ auth: true })
  const phone = await offline({ url, auth: await token() })
  const other = await device({ url, auth: await token({ erase: true }) })
  await other.sync()
  await erase(other, { thread: 'chat' }).receipt.synced()
  await later()
  const facts = (tx) => tx.set('city', 'Ghent', { evidence: { quote: 'I live in Ghent' } })
  const { receipt } = openThread(phone, 'chat').append(user('I live in Ghent'), { facts })
  eraseAll(phone)
  phone.connect()
  await receipt.synced()
  await syncAll(phone, other)
  expect(history(other, 'city').map(({ evidence }) => evidence.quote)).toEqual(['I live in Ghent'])
})

test('a write that reaches the server only through a device whose refused erasure took it is no success', async () => {
  const { url, token } = await startServer({ auth: true })
  const [phone, tablet] = [await offline({ url, auth: await token() }), await offline({ url, auth: await token() })]
  eraseAll(tablet)
  const receipt = phone.set('city', 'Ghent')
  tablet.merge(phone.changes())
  tablet.connect()
  await tablet.sync()
  phone.connect()
  await expect(receipt.synced()).rejects.toThrow(withCode('erased'))
})

test('a thread that a refused erasure has cut short is not said to have been pruned', async () => {
  const { url, token } = await startServer({ auth: true })
  const options = { url, auth: await token(), storage: fileStorage(tempDir()) }
  const [tablet, phone] = [await offline(options), await offline({ url, auth: options.auth })]
  const thread = openThread(tablet, 'chat')
  for (const text of ['first', 'second']) thread.append(user(text))
  erase(tablet, { thread: 'chat', message: thread.messages[0].id })
  phone.merge(tablet.changes())
  openThread(phone, 'chat').append(user('third'))
  erase(tablet, { thread: 'chat', message: thread.messages[0].id })
  await tablet.close()

  await syncAll(await device(options))
  phone.connect()
  await syncAll(phone)
  expect(contents(openThread(phone, 'chat'))).toEqual(['second', 'third'])
  expect(phone.errors).toContainEqual(withCode('missing_records', /^A refused deletion took the thread "chat"/))
})
