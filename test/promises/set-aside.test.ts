// A write is dated by what it answers or cites. Here a refusal has taken one of the two out of the ledger just when an
// earlier erasure arrives.
import { erase, history, refusedWrites, retryRefused } from 'factweave'
import { openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { describe, expect, test } from 'vitest'
import { bytesOf, reply, user } from '../prompt/support.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { syncAll } from '../sync/devices.js'
import { device, eraseAll, later, offline, reconnect, said } from './erasures.js'

const facts = (tx) => tx.set('city', 'Ghent', { evidence: { quote: 'I live in Ghent' } })
const ask = (memory, options) => openThread(memory, 'chat').append(user('I live in Ghent', 'q'), options).receipt
const answer = (memory) => openThread(memory, 'chat').append({ ...reply('Nice town'), id: 'r' }).receipt
const quotesOn = (memory) => history(memory, 'city').flatMap(({ evidence }) => evidence.quote ?? [])

/** Both are offline. The phone may not erase, and its grant is `rights.phone` at each connection. */
async function start(grant = {}) {
  const { url, token } = await startServer({ auth: true })
  const rights = { phone: grant }
  const options = { url, auth: () => token(rights.phone), storage: fileStorage(tempDir()) }
  const [phone, tablet] = [await offline(options), await offline({ url, auth: await token({ erase: true }) })]
  return { phone, tablet, rights, options, token }
}

async function retryAll(memory) {
  for (const { id, otherRecords } of await refusedWrites(memory))
    if (!otherRecords.includes('erase')) await retryRefused(memory, id)
}

describe.each(['q', 'r'])('while a refused erasure hides the message %s', (message) => {
  test('a turn that came after a clear survives it whole', async () => {
    const { phone, tablet } = await start()
    eraseAll(tablet)
    await later()
    const receipts = [ask(phone, { facts }), answer(phone)]
    erase(phone, { thread: 'chat', message })
    await reconnect(tablet)
    await reconnect(phone)
    await Promise.all(receipts.map((receipt) => receipt.synced()))
    await syncAll(phone, tablet)
    for (const memory of [phone, tablet])
      expect([said(memory), memory.get('city'), quotesOn(memory)]).toEqual([
        ['I live in Ghent', 'Nice town'],
        'Ghent',
        ['I live in Ghent'],
      ])
    expect(phone.errors).toEqual([withCode('refused')])
  })

  test('a late reply to a question from before the clear stays erased', async () => {
    const { phone, tablet } = await start()
    ask(phone)
    await later()
    eraseAll(tablet)
    await later()
    answer(phone)
    erase(phone, { thread: 'chat', message })
    await reconnect(tablet)
    await reconnect(phone, tablet)
    for (const memory of [phone, tablet]) expect(bytesOf(memory)).not.toMatch(/Ghent|Nice/)
  })
})

test.for([{ space: 'u1' }, { thread: 'chat', message: 'q' }])(
  'a late fact that cites a stored message from before a clear stays erased, though erasing %j hides that',
  async (target) => {
    const { phone, tablet } = await start()
    ask(tablet)
    await reconnect(tablet, phone)
    phone.disconnect()
    await eraseAll(tablet).synced()
    await later()
    phone.set('city', 'Ghent', { evidence: { thread: 'chat', messages: ['q'], quote: 'I live in Ghent' } })
    erase(phone, target)
    await reconnect(phone, tablet)
    for (const memory of [phone, tablet]) expect(bytesOf(memory)).not.toContain('Ghent')
  },
)

test('a reply outlasts a clear that came before its question, while that waits for a retry', async () => {
  const { phone, tablet, rights, options } = await start({ threads: false })
  eraseAll(tablet)
  await later()
  ask(phone)
  // Only the question meets the narrow grant.
  const relay = await device({ ...options, storage: undefined })
  relay.merge(phone.changes())
  await relay.sync()
  const receipt = answer(phone)
  rights.phone = {}
  await reconnect(phone)
  await reconnect(tablet, phone)
  await receipt.synced()
  await retryAll(phone)
  await syncAll(phone, tablet)
  for (const memory of [phone, tablet]) expect(said(memory)).toEqual(['I live in Ghent', 'Nice town'])
})

test.for([
  { isThreadFirst: true, restarts: false },
  { isThreadFirst: true, restarts: true },
  { isThreadFirst: false, restarts: false },
  { isThreadFirst: false, restarts: true },
])('a refused fact outlasts an earlier erasure, though the thread that it quotes is erased: %j', async (how) => {
  const { phone, tablet, rights, options, token } = await start({ threads: false })
  tablet.erase('city')
  await later()
  ask(phone, { facts })
  await reconnect(phone)
  await later()
  const laptop = await device({ url: options.url, auth: await token({ erase: true }) })
  const steps = [() => erase(laptop, { thread: 'chat' }).receipt.synced(), () => reconnect(tablet)]
  for (const step of how.isThreadFirst ? steps : steps.reverse()) await step().then(() => phone.sync())
  rights.phone = {}
  if (how.restarts) await phone.close()
  else phone.disconnect()
  const again = how.restarts ? await device(options) : phone
  await reconnect(again)
  await retryAll(again)
  await syncAll(again, tablet)
  expect([tablet.get('city'), said(tablet), bytesOf(again).includes('I live in')]).toEqual(['Ghent', [], false])
})
